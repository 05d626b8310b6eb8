"""`list`: the names and settings that other commands accept."""
