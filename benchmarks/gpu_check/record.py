"""The file that the check writes, and the commands whose outcomes go into it."""

import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from sdg.artifacts.output import OutputKind, opens_with

SOURCE = Path(__file__).parents[2]
TIMEOUT = 900  # seconds, after which a command is taken to hang
NO_GRAPHS = "Going on without CUDA graphs"
TITLE = "# sdg gpu-check"
FINDINGS = OutputKind("a GPU check's record", opens_with(TITLE))


class Failed(Exception):
    pass


class Record:
    """Written again after each part, so that a check that is killed still leaves what it found."""

    def __init__(self, path: Path, heading: str) -> None:
        self.path, self.heading = path, heading
        self.parts: list[tuple[str, bool, float, str]] = []
        self._lock = threading.Lock()
        self._write("Unfinished.")

    @property
    def failures(self) -> list[str]:
        return [name for name, passed, _, _ in self.parts if not passed]

    def check(self, name: str, work: Callable[..., str], *arguments: object) -> None:
        """The work gives its findings, or raises. Either way the check goes on."""
        started = time.monotonic()
        try:
            passed, details = True, work(*arguments)
        except Failed as error:
            passed, details = False, str(error)
        except Exception:
            passed, details = False, traceback.format_exc()
        with self._lock:
            self.parts.append((name, passed, time.monotonic() - started, details.strip()))
            print(f"passed: {name}" if passed else f"FAILED: {name}\n{details}", file=sys.stderr)
            self._write("Unfinished.")

    def finish(self) -> int:
        """The exit status."""
        failures = self.failures
        verdict = f"FAILED: {'; '.join(failures)}." if failures else f"All {len(self.parts)} parts passed."
        self._write(verdict)
        print(verdict, file=sys.stderr)
        return 1 if failures else 0

    def _write(self, verdict: str) -> None:
        lines = [TITLE, "", verdict, "", self.heading, "", "| Part | Result | Seconds |", "|---|---|--:|"]
        for name, passed, seconds, _ in self.parts:
            lines.append(f"| {name} | {'passed' if passed else 'FAILED'} | {seconds:.0f} |")
        for name, _, _, details in self.parts:
            lines += ["", f"## {name}", "", "```", details, "```"]
        FINDINGS.write(self.path, "\n".join(lines) + "\n")


def python(*arguments: object, status: int = 0, **environment: str) -> str:
    """All that it printed. It has a process of its own, since a CUDA error spoils the process that meets it."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"} | environment
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=SOURCE, env=environment, timeout=TIMEOUT
    )
    output = f"$ python {' '.join(command[1:])}\n{result.stdout.decode(errors='replace')}"
    if result.returncode != status:
        raise Failed(f"{output}\nThe exit status was {result.returncode}, not {status}.")
    if NO_GRAPHS in output:
        raise Failed(f"{output}\nA step that should be replayed from a graph was not.")
    return output
