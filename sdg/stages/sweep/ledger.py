"""What sweeps keep besides artifacts and tables: measured times, and which Slurm job has each item."""

import json
import subprocess
from pathlib import Path

from sdg.artifacts.files import write_atomically
from sdg.artifacts.store import Store
from sdg.errors import SdgError, UserError


def bookkeeping_folder(store: Store) -> Path:
    """It can be deleted when no sweep is running or queued."""
    return store.root / "sweeps"


def timings_file(store: Store) -> Path:
    return bookkeeping_folder(store) / "times.json"


def command(*words: str) -> str:
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise SdgError(f"{words[0]} failed: {done.stderr.strip()}")
    return done.stdout


class Ledger:
    """One for the root, so that sweeps with jobs in common do not both submit them."""

    def __init__(self, store: Store) -> None:
        self.folder = bookkeeping_folder(store) / "slurm"
        self.lock = self.folder / "jobs.lock"
        self._path = self.folder / "jobs.json"

    def read(self) -> dict[str, str]:
        """The Slurm job that each item was last given to."""
        try:
            return json.loads(self._path.read_bytes()) if self._path.exists() else {}
        except ValueError:
            raise UserError(f"{self._path} is damaged. Delete it once none of this root's jobs is queued.") from None

    def add(self, jobs: dict[str, str]) -> None:
        write_atomically(self._path, json.dumps(self.read() | jobs))

    def queued(self) -> dict[str, str]:
        """The part of it that is pending or running. Slurm's accounting is not needed."""
        jobs = self.read()
        alive = set(command("squeue", "--all", "--array", "--noheader", "--format=%i").split()) if jobs else set()
        return {item: job for item, job in jobs.items() if job in alive}

    def log(self, job: str) -> Path:
        return self.folder / f"{job}_0_log.out"

    def cause(self, job: str) -> Path:
        """The file in which a job that failed says why."""
        return self.folder / f"{job}_failure.txt"
