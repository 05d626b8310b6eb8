"""Names come from files, and a terminal would obey the control codes in them."""

import sys

from sdg.display.text import printable


def harmless(text: str) -> str:
    """The same lines, with every other control character as its escape."""
    return "\n".join(map(printable, text.split("\n")))


def show(result: object, end: str = "\n") -> None:
    """Prints a command's result. A file or a pipe gets it exactly, since a program may read it."""
    text = f"{result}{end}"
    sys.stdout.write(harmless(text) if sys.stdout.isatty() else text)


def show_message(message: object) -> None:
    """Prints on stderr, which only people read."""
    sys.stderr.write(harmless(f"{message}\n"))
    sys.stderr.flush()
