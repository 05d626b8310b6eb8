"""`report`: every evaluation as tables. It reads manifests only, and does not import torch."""

from collections.abc import Sequence
from pathlib import Path

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.files import write_atomically
from sdg.artifacts.manifest import MANIFEST
from sdg.artifacts.store import Store, StrPath
from sdg.errors import UserError, listed, unknown
from sdg.stages.progress import say
from sdg.stages.report.markdown import markdown
from sdg.stages.report.scores import PUBLIC_COLUMNS, score_table
from sdg.stages.report.tables import tables
from sdg.stages.spreadsheet import to_csv

SUFFIXES = {".md": "markdown", ".csv": "csv"}


def report(store: Store, format: str | None = None, output: StrPath | None = None, dataset: str | None = None) -> str:
    format = format or SUFFIXES.get(Path(output or "").suffix.lower(), "markdown")
    if format not in SUFFIXES.values():
        raise unknown("format", format, SUFFIXES.values())
    everything = store.finished("evaluate")
    evaluations = [found for found in everything if dataset in (None, found.settings["dataset"])]
    if not evaluations:
        about = f" of {dataset}" if dataset else ""
        raise UserError(f"There are no evaluations{about} under {store.root}. Run `sdg evaluate RUN` first.")
    remarks = _left_out(store, everything, dataset)
    if format == "csv":
        for remark in remarks:
            say(remark)
    text = render(evaluations, format, remarks)
    if output:
        try:
            Path(output).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot write {output}: {error.strerror}.") from None
        if Path(output).is_dir():
            raise UserError(f"{output} is a folder. --output takes the name of a file.")
        write_atomically(Path(output), text)
    return text


def render(evaluations: Sequence[Artifact], format: str, remarks: Sequence[str] = ()) -> str:
    scores = score_table(evaluations)
    if format == "csv":
        return to_csv(scores[PUBLIC_COLUMNS].sort_values(PUBLIC_COLUMNS))
    return markdown(tables(scores), remarks)


def _left_out(store: Store, evaluations: Sequence[Artifact], dataset: str | None) -> list[str]:
    """The runs that are in no table."""
    scored = {evaluation.recipe.inputs["run"] for evaluation in evaluations}
    runs = [
        run for run in store.folders("train", *filter(None, [dataset])) if run.name.rpartition("-")[2] not in scored
    ]
    reasons = {
        "not finished": [run for run in runs if not (run / MANIFEST).exists()],
        "not evaluated": [run for run in runs if (run / MANIFEST).exists()],
    }
    return [f"Left out, {reason}: {listed(folders, 50)}." for reason, folders in reasons.items() if folders]
