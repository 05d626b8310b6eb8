"""Slurm's commands, and the record of which of its jobs has each task."""

import json
import subprocess
from pathlib import Path

from sdg.artifacts.files import write_atomically
from sdg.errors import SdgError
from sdg.stages.job import Workspace
from sdg.stages.sweep.data import notes_folder


def command(*words: str) -> str:
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise SdgError(f"{words[0]} failed: {done.stderr.strip()}")
    return done.stdout


class Ledger:
    """One for the root, so that sweeps with jobs in common do not both submit them."""

    def __init__(self, workspace: Workspace) -> None:
        self.folder = notes_folder(workspace).absolute() / "slurm"
        self._path = self.folder / "jobs.json"

    def read(self) -> dict[str, str]:
        """The Slurm job that each task was last given to."""
        return json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def add(self, jobs: dict[str, str]) -> None:
        write_atomically(self._path, json.dumps(self.read() | jobs))

    def queued(self) -> dict[str, str]:
        """The part of it that is pending or running. Slurm's accounting is not needed."""
        alive = set(command("squeue", "--me", "--all", "--array", "--noheader", "--format=%i").split())
        return {task: job for task, job in self.read().items() if job in alive}

    def log(self, job: str) -> Path:
        return self.folder / f"{job}_0_log.out"

    def cause(self, job: str) -> Path:
        """The file in which a job that failed says why."""
        return self.folder / f"{job}_failure.txt"
