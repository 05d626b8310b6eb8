"""Users' names, made safe to show."""


def printable(name: str) -> str:
    """Line breaks, terminal codes and bytes that are not text become their escapes."""
    return name if name.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
