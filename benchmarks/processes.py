"""Commands as processes of their own, so that their start-up counts."""

import subprocess
import sys
import time

from benchmarks.bench import Cost
from benchmarks.memory import Peak


def python(*arguments: object) -> Cost:
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with Peak.of(child.pid) as peak:
        _, messages = child.communicate()
        seconds = time.perf_counter() - started
    if child.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{messages}")
    return Cost(seconds, peak.mebibytes)


def sdg(*arguments: object) -> Cost:
    return python("-m", "sdg", *arguments)


def options(**settings: object) -> list[str]:
    return [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
