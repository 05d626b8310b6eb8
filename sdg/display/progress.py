"""Messages and progress on stderr: a live bar on a terminal, timestamped lines in a pipe."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from sdg.display.terminal import harmless, show_message

SECONDS_BETWEEN_LINES = 15
REFRESHES_PER_SECOND = 2

# Names come from users, so nothing in them is ever read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

Listener = Callable[[str], None]
_messages: Listener | None = None
_statuses: Listener | None = None


def relay(messages: Listener, statuses: Listener | None) -> None:
    """Hand everything to the process that has the terminal. Without `statuses`, progress comes as messages."""
    global _messages, _statuses
    _messages, _statuses = messages, statuses


def say(message: str) -> None:
    if _messages:
        _messages(message)
    elif console.is_terminal:
        console.print(harmless(message))
    else:
        show_message(f"{time.strftime('%H:%M:%S')} {message}")


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"


@contextmanager
def track(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1, note="")`."""
    started = last_line = time.monotonic()
    first = done

    with _bar(title, total, done) as draw:

        def advance(amount: int = 1, note: str = "") -> None:
            nonlocal done, last_line
            done += amount
            now = time.monotonic()
            status = f"{duration((total - done) * (now - started) / (done - first))} left  {note}".rstrip()
            if draw:
                draw(done, status)
            elif now - last_line >= SECONDS_BETWEEN_LINES:
                say(f"{title}: {done}/{total}, {status}")
                last_line = now

        yield advance


@contextmanager
def _bar(title: str, total: int, done: int) -> Iterator[Callable[[int, str], None] | None]:
    if tell := _statuses:
        told = 0.0

        def draw(completed: int, text: str) -> None:
            nonlocal told
            if time.monotonic() - told >= 1 / REFRESHES_PER_SECOND:
                told = time.monotonic()
                tell(f"{completed}/{total}, {text}")

        yield draw
        return
    if _messages or not console.is_terminal:
        yield None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
    from rich.table import Column

    # Only the status is shortened on a narrow terminal.
    name = TextColumn("{task.description}", markup=False)
    status = TextColumn("{task.fields[status]}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    columns = (name, BarColumn(12), MofNCompleteColumn(), status)
    with Progress(
        *columns,
        console=console,
        expand=True,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=REFRESHES_PER_SECOND,
    ) as bar:
        bar_id = bar.add_task(harmless(title.split()[0]), total=total, completed=done, status="")
        yield lambda completed, text: bar.update(bar_id, completed=completed, status=harmless(text))
