import ast
from pathlib import Path

import typer

import sdg.stages
from sdg.cli import app

STAGES = Path(sdg.stages.__file__).parent


def test_stages_holds_one_entry_for_each_command_and_nothing_else():
    entries = {path.stem.replace("_", "-") for path in STAGES.iterdir() if not path.name.startswith(("_", "."))}
    assert entries == typer.main.get_command(app).commands.keys()


def test_no_command_lives_in_an_init_file():
    for path in STAGES.glob("*/__init__.py"):
        assert len(ast.parse(path.read_text()).body) == 1, path
