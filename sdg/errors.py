"""The failures that end a command with a short message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SdgError(Exception):
    """Work that could not be completed. The message names the cause and the fix."""

    exit_status = 1


class UserError(SdgError):
    """A wrong path, name, setting or input."""

    exit_status = 2


class Paused(SdgError):
    """Work was saved on request, and the same command continues it."""

    exit_status = 75


def unknown(what: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the valid ones."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    return UserError(f"Unknown {what} '{name}'.{hint} Choose from: {listed(names, 60)}.")


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names joined for a message, cut short when there are many."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return (", ".join(texts[:most]) or "(none)") + rest
