"""What reaches a command from its command line, and from make's."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("command", "option"),
    [
        ("status --root a --root b", "--root"),
        ("train --source day --source=fog", "--source"),
        ("prepare-data x --from a --size 8 --from b", "--from"),
        ("report --format csv --format html", "--format"),
    ],
)
def test_an_option_that_takes_one_value_is_refused_twice(sdg, command, option):
    result = sdg(command)
    assert (result.status, f"{option} was given more than once" in result.err) == (2, True)


def test_a_flag_may_be_repeated(sdg):
    assert sdg("clean logs --remove --remove").status == 0


@pytest.fixture
def make(tmp_path):
    """The arguments that `make demo` gives to sdg."""
    if not shutil.which("make"):
        pytest.skip("needs make")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "sdg").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (tmp_path / "bin" / "sdg").chmod(0o755)

    def run(*variables, **environment):
        command = ["make", "--silent", f"--old-file={tmp_path}/.installed", "demo", f"VENV={tmp_path}", *variables]
        environment["PATH"] = os.environ["PATH"]
        return subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment, text=True).splitlines()

    return run


def test_make_takes_nothing_from_the_environment(make):
    assert make(DATA="/scratch", LISTS="a", SEEDS="1", ARGS="-x") == ["sweep", "demo"]


@pytest.mark.parametrize("path", ["/mnt/c$/a$b", "it's $(x, `y` #1", 'a  "b"\\$$'])
def test_make_passes_a_path_as_it_is(make, path):
    arguments = make(f"DATA={path}", f"LISTS={path}", "SEEDS=", "ARGS=--root 'a$b'")
    assert arguments == ["sweep", "demo", "--from", path, "--lists", path, "--root", "a$b"]
