"""Starting processes as torchrun does, on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import Result

ON_LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "NCCL_SOCKET_IFNAME": "lo"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@contextmanager
def two_processes(*arguments):
    """With no torchrun above them, nothing but sdg itself ends one when the other fails."""
    shared = os.environ | ON_LOOPBACK | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": "2"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[1]}
    pair = [
        subprocess.Popen([sys.executable, *arguments], env=shared | {"RANK": rank, "LOCAL_RANK": rank}, **options)
        for rank in "01"
    ]
    try:
        yield pair
    finally:
        for process in pair:
            process.kill()


def outcomes(pair):
    texts = [process.communicate(timeout=900) for process in pair]
    return [Result(process.returncode, *text) for process, text in zip(pair, texts, strict=True)]
