"""Training logs as TensorBoard event files."""

import io
import shlex
from importlib.util import find_spec
from pathlib import Path

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import LOG
from sdg.artifacts.output import OutputKind, opens_with
from sdg.artifacts.store import Store, slug, was_finished
from sdg.display.progress import say
from sdg.errors import UserError
from sdg.stages.report.format import FolderFormat
from sdg.stages.report.run_files import read_log

EVENTS = "events.out.tfevents.sdg"  # one name, so that converting again replaces the file
EVENT_FILE = OutputKind("an event file", opens_with(r"(?s).{,32}brain\.Event:"))


def write(store: Store, output: Path, dataset: str | None) -> str:
    """Mirrors the store's folders under `output`, unfinished runs included, and gives the command that shows them."""
    if not find_spec("tensorboard"):
        raise UserError(
            'This format needs the tensorboard extra. In sdg\'s repository, run: pip install ".[tensorboard]"'
        )
    subfolders = [folder.relative_to(store.root) for folder in store.folders() if _has_log(folder)]
    subfolders = [subfolder for subfolder in subfolders if dataset is None or subfolder.parts[1:2] == (slug(dataset),)]
    if not subfolders:
        about = f" of {dataset}" if dataset else ""
        raise UserError(f"There are no training logs{about} under {store.root}. Only a run that takes steps has one.")
    for subfolder in subfolders:
        EVENT_FILE.write(output / subfolder / EVENTS, _events(_log_in(store.root / subfolder)))
    command = shlex.join(["tensorboard", "--logdir", str(output)])
    say(f"Converted {len(subfolders)} logs. To see them, run: {command}")
    return command + "\n"


def _has_log(folder: Path) -> bool:
    return LOG in Artifact(folder).manifest.files if was_finished(folder) else (folder / LOG).exists()


def _log_in(folder: Path) -> Path:
    return Artifact(folder).file(LOG) if was_finished(folder) else folder / LOG


def _events(log: Path) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    # The log holds no times, so every event has the time at which it was written.
    written, content = log.stat().st_mtime, io.BytesIO()
    writer = RecordWriter(content)
    writer.write(Event(wall_time=written, file_version="brain.Event:2").SerializeToString())
    for row in read_log(log):
        event = Event(wall_time=written, step=int(row.pop("step")))
        for name, value in row.items():
            event.summary.value.add(tag=name, simple_value=value)
        writer.write(event.SerializeToString())
    return content.getvalue()


FORMAT = FolderFormat(write, holds="event files")
