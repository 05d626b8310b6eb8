"""The live table of a running sweep, shown on a terminal only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sdg.stages.progress import REFRESHES_PER_SECOND, console
from sdg.stages.sweep.schedule import Schedule

if TYPE_CHECKING:
    from rich.table import Table


@contextmanager
def board(schedule: Schedule) -> Iterator[Callable[[], None]]:
    """Yields the function that brings it up to date."""
    if not console.is_terminal:
        yield lambda: None
        return
    from rich.live import Live

    with Live(console=console, transient=True, redirect_stdout=False, refresh_per_second=REFRESHES_PER_SECOND) as live:
        yield lambda: live.update(_table(schedule))


def _table(schedule: Schedule) -> "Table":
    from rich.table import Column, Table

    lost = len(schedule.failures) + len(schedule.skipped)
    counts = {
        "finished": len(schedule.tasks) - len(schedule.left) - lost,
        "running": len(schedule.running),
        "waiting": len(schedule.left) - len(schedule.running),
        "failed": len(schedule.failures),
        "skipped": len(schedule.skipped),
    }
    caption = ", ".join(f"{count} {state}" for state, count in counts.items() if count)
    wide = [Column(name, no_wrap=True, ratio=ratio) for name, ratio in (("JOB", 3), ("PROGRESS", 2))]
    table = Table("DEVICE", *wide, caption=caption, caption_justify="left", box=None, expand=True)
    for worker in schedule.workers:
        task = schedule.running.get(worker)
        table.add_row(worker.slot.device, *((task.title, worker.status) if task else ("idle", "")))
    return table
