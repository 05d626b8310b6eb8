"""What torchrun tells a process about itself. It is read without importing torch."""

import os


def local_rank() -> int | None:
    """This process's number on its machine, or None if it works alone."""
    is_one_of_several = int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ
    return int(os.environ["LOCAL_RANK"]) if is_one_of_several else None


def is_follower() -> bool:
    """Followers take their share of each step. Only the first process writes files and prints."""
    return local_rank() is not None and os.environ["RANK"] != "0"
