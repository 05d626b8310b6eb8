"""`report`: every evaluation as tables and figures. It does not import torch, and only HTML imports matplotlib."""

from collections.abc import Sequence
from pathlib import Path

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import EVALUATION, RUN, SAMPLES
from sdg.artifacts.manifest import MANIFEST
from sdg.artifacts.store import Store, StrPath, slug
from sdg.datasets.versions import dataset_name
from sdg.errors import UserError, listed, unknown
from sdg.stages.report.format import FIGURE, Contents, FolderFormat
from sdg.stages.report.formats import DEFAULT_FORMAT, find_format, format_name_for
from sdg.stages.report.run_files import RunFiles, file_of, id_of
from sdg.stages.report.scores import read_scores, tuning_of


def report(store: Store, format: str | None = None, output: StrPath | None = None, dataset: str | None = None) -> str:
    """The report's text, which is also written to `output`. A format that writes a folder says how to view it."""
    path = Path(output).expanduser() if output else None
    name = format.lower() if format else format_name_for(path.suffix) if path else DEFAULT_FORMAT
    dataset = dataset and dataset_name(store, dataset)
    chosen = find_format(name)
    if isinstance(chosen, FolderFormat):
        if not path:
            raise UserError(f"--format {name} writes a folder of {chosen.holds}. Name it with --output FOLDER.")
        return chosen.write(store, path, dataset)
    if path:
        chosen.file.check(path)

    everything = store.finished(EVALUATION.name)
    evaluations = [found for found in everything if dataset in (None, found.settings["dataset"])]
    if not evaluations:
        if everything:
            raise unknown(
                "evaluated data set", str(dataset), sorted({found.settings["dataset"] for found in everything})
            )
        raise UserError(f"There are no evaluations under {store.root}. Run `sdg evaluate RUN` first.")
    remarks = _left_out(store, everything, dataset)
    figures = _save_mixtures(store, evaluations, path) if path and chosen.links_figures else {}
    text = chosen.render(Contents(evaluations, remarks, figures, store))
    if path:
        chosen.file.write(path, text)
    return text


def _save_mixtures(store: Store, evaluations: Sequence[Artifact], report: Path) -> dict[str, str]:
    """Copies the sheet of the newest run that trained on translations to beside the report."""
    run_files = RunFiles(store)
    for score in read_scores(evaluations, store):
        is_translated = "translations" in score.trained["input_settings"]
        if is_translated and (sheet := file_of(run_files.run(score), SAMPLES)):
            name = f"{slug(report.stem)}-{slug(score.method)}.png"
            FIGURE.write(report.with_name(name), sheet.read_bytes())
            return {name: f"What {score.method} trains on, from {score.source}."}
    return {}


def _left_out(store: Store, evaluations: Sequence[Artifact], dataset: str | None) -> list[str]:
    """The runs that are in no table."""
    scored = {evaluation.recipe.inputs["run"] for evaluation in evaluations}
    tried = {run for evaluation in evaluations for run in tuning_of(evaluation).get("runs", ())}
    runs = [run for run in store.folders(RUN.name, *filter(None, [dataset])) if id_of(run) not in scored]
    beaten, runs = sum(id_of(run) in tried for run in runs), [run for run in runs if id_of(run) not in tried]
    reasons = {
        "not finished": [run for run in runs if not (run / MANIFEST).exists()],
        "not evaluated": [run for run in runs if (run / MANIFEST).exists()],
    }
    remarks = [f"Left out, {reason}: {listed(folders, 50)}." for reason, folders in reasons.items() if folders]
    if beaten:
        remarks.append(f"Left out, beaten on source validation: {beaten} of the trials.")
    return remarks
