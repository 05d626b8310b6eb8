"""The Python files that a sweep names: asking before a dry run runs them, and keeping a copy."""

import hashlib
from collections.abc import Collection, Iterable
from zipfile import is_zipfile

from sdg.artifacts.output import OutputKind
from sdg.artifacts.store import slug
from sdg.display.progress import say
from sdg.errors import UserError
from sdg.jobs.config import code_in
from sdg.jobs.job import Workspace
from sdg.jobs.methods import load_own
from sdg.jobs.own_code import archive
from sdg.stages.sweep.preset import Preset
from sdg.stages.sweep.work_items import WorkItem


def check_allowed(preset: Preset, allowed: Collection[str]) -> None:
    """Planning needs each method's settings, and so runs its file."""
    rows = (values for experiment in preset.experiments for values in experiment.runs())
    named = dict.fromkeys(reference for values in rows for reference in code_in(values).values())
    if others := [reference for reference in named if reference not in allowed]:
        raise UserError(
            f"Even a dry run of this sweep would run Python code: {', '.join(others)}. "
            f"If you trust it, add --allow {','.join(named)}."
        )


def keep_code(workspace: Workspace, name: str, items: Iterable[WorkItem]) -> None:
    references = {each for item in items for each in code_in({**item.run.values, **item.run.overrides}).values()}
    if found := [load_own(reference) for reference in sorted(references)]:
        content = archive({slug(f"{own.code.file.path.stem}-{own.code.digest}"): own.code for own in found})
        path = workspace.root / "reports" / f"{name}-code-{hashlib.sha256(content).hexdigest()[:10]}.zip"
        OutputKind("a copy of code", is_zipfile).write(path, content)
        say(f"A copy of the code that it runs: {path}")
