"""Control characters in names: exact in a file or a pipe, and never obeyed by a terminal."""

import csv
import io
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
from rich.console import Console

from sdg.display import progress
from sdg.display.spreadsheet import to_csv
from sdg.stages.sweep.local.live_table import _table
from tests import records
from tests.support import untrained, write_images

BROKEN = ["a\rb", 'c"\r\nd', "e\nf"]
CODE = "x\x1b]0;title\x07\x9b2J"


def column(text, name):
    return [row[name] for row in csv.DictReader(io.StringIO(text, newline=""))]


def assert_escaped(text):
    assert r"x\x1b]0;title\x07\x9b2J" in text
    assert "\x1b]" not in text


def test_a_line_break_in_a_name_splits_no_row(sdg, workspace, images, tmp_path):
    assert to_csv(pd.DataFrame({"label": BROKEN, "n": 1})) == 'label,n\n"a\rb",1\n"c""\r\nd",1\n"e\nf",1\n'
    model = untrained(tmp_path / "model.safetensors", BROKEN)
    assert (
        sorted(column(sdg("predict", model, images / "day/bar/0.png", "--format csv --top-k 3").out, "label")) == BROKEN
    )
    records.record(workspace, 50, domains=["photo", *BROKEN])
    assert column(sdg("report --format csv").out, "target") == BROKEN


def test_messages_errors_and_listings_hold_no_escape_code(sdg, tmp_path):
    images = write_images(tmp_path / "images", domains=(CODE, "night"), count=3)
    assert_escaped(sdg("prepare-data odd --size 16 --from", images).err)
    assert_escaped(sdg("train --backbone lenet --source absent").err)
    assert_escaped(sdg("list datasets").out)


def test_csv_and_html_are_escaped_only_on_a_terminal(sdg, workspace, images, tmp_path, monkeypatch):
    records.record(workspace, 50, domains=["photo", CODE])
    model = untrained(tmp_path / "model.safetensors", (CODE, "b"))
    commands = [["report --format csv"], ["report --format html"]]
    commands.append(["predict", model, images / "day/bar/0.png", "--format csv --top-k 2"])
    assert all(CODE in sdg(*command).out for command in commands)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    for command in commands:
        assert_escaped(sdg(*command).out)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "console", Console(file=io.StringIO(), force_terminal=True, markup=False, width=200))
    return progress.console


def test_a_progress_bar_holds_no_escape_code(terminal):
    with progress.track(CODE, 2) as advance:
        advance(note=CODE)
    assert_escaped(terminal.file.getvalue())


def test_a_sweeps_live_table_holds_no_escape_code(terminal):
    class Worker:
        slot, status = SimpleNamespace(device="cpu"), CODE

    worker, item = Worker(), SimpleNamespace(title=CODE)
    work = {"items": [item], "left": [item], "running": {worker: item}, "workers": [worker]}
    terminal.print(_table(SimpleNamespace(failures={}, skipped=[], **work)))
    assert_escaped(terminal.file.getvalue())
