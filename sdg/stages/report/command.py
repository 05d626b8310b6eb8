"""`report`: every evaluation as tables and figures. It does not import torch, and only HTML imports matplotlib."""

import csv
import io
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import EVALUATION, RUN, SAMPLES
from sdg.artifacts.manifest import MANIFEST
from sdg.artifacts.store import Store, StrPath, slug
from sdg.display.progress import say
from sdg.display.spreadsheet import as_cell
from sdg.errors import UserError, listed, unknown
from sdg.stages.report.comparisons import MAIN_MEASURES, comparisons
from sdg.stages.report.formats.latex import latex
from sdg.stages.report.formats.markdown import markdown
from sdg.stages.report.formats.tensorboard import convert_logs
from sdg.stages.report.output import write_output
from sdg.stages.report.run_files import RunFiles, file_of, id_of
from sdg.stages.report.scores import PUBLIC_COLUMNS, read_scores, score_rows, tuning_of
from sdg.stages.report.tables import Table

SUFFIXES = {".md": "markdown", ".csv": "csv", ".tex": "latex", ".html": "html", ".htm": "html"}
FORMATS = ("markdown", "csv", "latex", "html", "tensorboard")


def report(store: Store, format: str | None = None, output: StrPath | None = None, dataset: str | None = None) -> str:
    """The report's text, which is also written to `output`. For TensorBoard, the command that shows the logs."""
    path = Path(output).expanduser() if output else None
    format = format or SUFFIXES.get(Path(output or "").suffix.lower(), "markdown")
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format == "tensorboard":
        if not path:
            raise UserError("--format tensorboard writes a folder of event files. Name it with --output FOLDER.")
        command = shlex.join(["tensorboard", "--logdir", str(path)])
        say(f"Converted {convert_logs(store, path, dataset)} logs. To see them, run: {command}")
        return command + "\n"

    everything = store.finished(EVALUATION.name)
    evaluations = [found for found in everything if dataset in (None, found.settings["dataset"])]
    if not evaluations:
        if everything:
            raise unknown(
                "evaluated data set", str(dataset), sorted({found.settings["dataset"] for found in everything})
            )
        raise UserError(f"There are no evaluations under {store.root}. Run `sdg evaluate RUN` first.")
    remarks = _left_out(store, everything, dataset)
    if format == "csv":
        for remark in remarks:
            say(remark)
    figures = _save_mixtures(store, evaluations, path) if path and format in ("markdown", "latex") else {}
    text = render(evaluations, format, remarks, store, figures)
    if path:
        write_output(path, text)
    return text


def render(
    evaluations: Sequence[Artifact],
    format: str,
    remarks: Sequence[str] = (),
    store: Store | None = None,
    figures: Mapping[str, str] | None = None,
) -> str:
    """HTML draws on the runs in `store`. Markdown and LaTeX link `figures`, the caption of each file beside them."""
    if format == "csv":
        return _csv(evaluations)
    compared = comparisons(read_scores(evaluations))
    if format == "html":
        from sdg.stages.report.formats.html import html

        return html(compared, remarks, RunFiles(store))
    tables = [Table(comparison) for comparison in compared if comparison.measure in MAIN_MEASURES]
    return {"markdown": markdown, "latex": latex}[format](tables, remarks, figures or {})


def _csv(evaluations: Sequence[Artifact]) -> str:
    """Without pandas, whose import takes longer than the rest of a report."""
    text, rows = io.StringIO(), sorted(score_rows(read_scores(evaluations)))
    cells = [[as_cell(value) if isinstance(value, str) else value for value in row] for row in rows]
    csv.writer(text, lineterminator="\n").writerows([PUBLIC_COLUMNS, *cells])
    return text.getvalue()


def _save_mixtures(store: Store, evaluations: Sequence[Artifact], report: Path) -> dict[str, str]:
    """Copies the sheet of the newest run that trained on translations to beside the report."""
    run_files = RunFiles(store)
    for score in read_scores(evaluations):
        is_translated = "translations" in score.trained["input_settings"]
        if is_translated and (sheet := file_of(run_files.run(score), SAMPLES)) and not report.is_dir():
            name = f"{slug(report.stem)}-{slug(score.method)}.png"
            write_output(report.with_name(name), sheet.read_bytes())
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
    return remarks + [f"Left out, beaten on source validation: {beaten} of the trials."] * bool(beaten)
