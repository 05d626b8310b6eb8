"""What reaches sbatch, which a script plays."""

import os

import pytest

from tests.sweeps import ENDLESS


@pytest.fixture
def submit(sdg, shapes, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "srun"):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\n(env; cat "$1") >> {tmp_path}/seen\necho "job $$"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    (tmp_path / "mine.yaml").write_text(ENDLESS)
    return lambda *options: sdg("sweep", tmp_path / "mine.yaml", "--slurm", *options)


def test_an_allocations_variables_stay_behind_and_the_users_go_along(submit, tmp_path, monkeypatch):
    for name in ("SLURM_CPU_BIND", "SLURM_MEM_PER_NODE", "SLURM_CONF", "SBATCH_RESERVATION"):
        monkeypatch.setenv(name, "x")
    assert submit("--set slurm.memory_per_cpu_gb=2").status == 0
    seen = set((tmp_path / "seen").read_text().splitlines())
    assert {"SLURM_CONF=x", "SBATCH_RESERVATION=x", "#SBATCH --ntasks=1", "#SBATCH --mem-per-cpu=2G"} <= seen
    assert seen.isdisjoint({"SLURM_CPU_BIND=x", "SLURM_MEM_PER_NODE=x"})
    assert os.environ["SLURM_CPU_BIND"] == "x"


def test_memory_is_asked_for_in_one_way(submit):
    assert "not both" in submit("--set slurm.memory_per_cpu_gb=2 --set slurm.memory_gb=8").err


def test_a_root_that_slurm_would_read_as_a_pattern_is_refused(submit, tmp_path):
    result = submit("--root", tmp_path / "50%job")
    assert result.status == 2 and "'%'" in result.err
    assert not list(tmp_path.glob("50*"))
