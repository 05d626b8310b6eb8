"""Evaluations as one tidy table of scores."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import value_digest

PUBLIC_COLUMNS = [
    *("dataset", "method", "backbone", "source", "target", "seed", "metric", "value", "n"),
    *("protocol", "selection", "cut", "variant", "run", "irregularities"),
]


def score_table(evaluations: Iterable[Artifact]) -> pd.DataFrame:
    """One row per score. Besides the public columns, it has those that tables are grouped and labelled by."""
    rows = [_describe(evaluation) | score for evaluation in evaluations for score in evaluation.summary["scores"]]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=PUBLIC_COLUMNS)


def _describe(evaluation: Artifact) -> dict[str, Any]:
    run = evaluation.summary["run"]
    settings, configuration = run["settings"], _configuration(run)
    return {
        "dataset": evaluation.settings["dataset"],
        "method": settings["method"],
        "backbone": settings["backbone"],
        "source": ",".join(settings["source"]),
        "seed": settings["seed"],
        "protocol": _protocol(evaluation),
        "selection": settings["selection"],
        "cut": run["cut"] or "",
        "variant": value_digest(configuration)[:10],
        "run": evaluation.recipe.inputs["run"],
        "irregularities": "; ".join(evaluation.summary["irregularities"]),
        "trained_on": settings["dataset"],
        "configuration": configuration,
        "departures": run["departures"],
        "fingerprints": {(settings["dataset"], name): value for name, value in run["data"].items()}
        | {(evaluation.settings["dataset"], name): value for name, value in evaluation.recipe.data.items()},
        "folder": evaluation.folder,
    }


def _protocol(evaluation: Artifact) -> str:
    settings = evaluation.summary["run"]["settings"]
    if len(settings["source"]) == 1:
        return "single-source"
    own_data = settings["dataset"] == evaluation.settings["dataset"]
    return "leave-one-out" if own_data and len(evaluation.recipe.data) == 1 else "multi-source"


def _configuration(run: dict[str, Any]) -> dict[str, Any]:
    """What must be equal for runs to be averaged: all that made them, except the seed and the sources."""

    def shared(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        return {prefix + name: value for name, value in settings.items() if name not in ("seed", "source", "dataset")}

    configuration = shared(run["settings"]) | {"revision": run["revision"]}
    for role, settings in run["input_settings"].items():
        configuration |= shared(settings, f"{role}.")
    if "search" in run["input_settings"]:
        configuration["cut"] = "searched"
    return configuration
