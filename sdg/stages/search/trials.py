"""Running the trials of a search one after another, so that only one network is in memory."""

import json
import zlib
from dataclasses import asdict
from statistics import fmean
from typing import Any

from sdg.artifacts.draft import LOG, Draft
from sdg.core.search.trials import STYLES, TrialSettings, choose, trial_size
from sdg.core.tasks import TASKS
from sdg.settings import format_size
from sdg.stages.fit import fit
from sdg.stages.search.outcome import CHART, chart
from sdg.stages.training import MethodRun

TRIALS = "trials.json"
LOSSES = ("task", "alignment")

Row = dict[str, float]


def run_trials(run: MethodRun, draft: Draft, title: str) -> dict[str, Any]:
    """Finished trials are kept in a file, and the one in hand in the checkpoint, so a search resumes at any step."""
    plan = _plan(run)
    sources = run.data.load(plan[0].size)
    path = draft.folder / TRIALS
    trials: list[dict[str, Any]] = json.loads(path.read_bytes()) if path.exists() else []
    for settings in plan[len(trials) :]:
        engine = run.engine(draft, settings, sources)
        fit(engine, draft, run.data.workspace, f"{title}, trial {len(trials) + 1} of {len(plan)} ({settings.cut})")
        trials.append({"cut": settings.cut, "seed": settings.seed, "log": engine.history.rows})
        del engine
        # The checkpoint goes first, so that the next trial can never resume from this one's.
        draft.checkpoint.unlink(missing_ok=True)
        draft.write(TRIALS, json.dumps(trials))

    logs = {cut: [trial["log"] for trial in trials if trial["cut"] == cut] for cut in run.settings.candidates}
    choice = choose({cut: list(map(_score, own)) for cut, own in logs.items()}, run.backbone.usable_cuts)
    summary = asdict(choice) | {
        "criterion": TASKS[run.backbone.task].criterion,
        "size": format_size(plan[0].size),
        "losses": {name: {cut: _final_loss(own, name) for cut, own in logs.items()} for name in LOSSES},
    }
    draft.write(LOG, "".join(json.dumps(row) + "\n" for row in _mean_log(logs)))
    draft.write(CHART, chart(summary))
    return summary


def estimate_trials(run: MethodRun) -> float:
    plan = _plan(run)
    return len(plan) * run.estimate(plan[0])


def _plan(run: MethodRun) -> list[TrialSettings]:
    """Within a repeat, one seed gives every cut the same batches, styles and drawings."""
    settings = run.settings
    seeds = [zlib.crc32(f"{settings.seed}/{repeat}".encode()) for repeat in range(settings.repeats)]
    size = trial_size(settings, run.backbone)
    return [run.resolve(cut=cut, seed=seed, size=size) for seed in seeds for cut in settings.candidates]


def _score(log: list[Row]) -> float:
    return fmean(log[-1][f"validation/{style}"] for style in STYLES)


def _final_loss(logs: list[list[Row]], name: str) -> float:
    """The mean over the last quarter of each trial."""
    return fmean(row[f"model/{name}"] for log in logs for row in log[len(log) * 3 // 4 :])


def _mean_log(logs: dict[str, list[list[Row]]]) -> list[Row]:
    """Each cut's values under its own name, averaged over the repeats."""
    merged: dict[float, Row] = {}
    for cut, repeats in logs.items():
        for rows in zip(*repeats, strict=True):
            step = rows[0]["step"]
            means = {f"{name}/{cut}": fmean(row[name] for row in rows) for name in rows[0] if name != "step"}
            merged.setdefault(step, {"step": step}).update(means)
    return list(merged.values())
