import io
import re

import pandas as pd
import pytest

from sdg.artifacts.manifest import Recipe
from sdg.stages.report import report

DOMAINS = ["art_painting", "cartoon", "photo", "sketch"]


@pytest.fixture
def record(workspace):
    """Store an evaluation with the given accuracy on every domain that is not a source."""

    def record(value, source="photo", method="erm", seed=0, dataset="pacs", domains=DOMAINS, version="", **departures):
        sources = source.split(",")
        settings = {"method": method, "dataset": dataset, "source": sources, "backbone": "resnet18", "seed": seed}
        settings |= {"steps": 10, "batch_size": 8, "size": "32", "lr": 0.1, "cut": None, "selection": "last"}
        data = {name: name + version for name in domains}
        run = {"revision": 1, "settings": settings | departures, "data": {name: data.pop(name) for name in sources}}
        recipe = Recipe("evaluate", 1, {"dataset": dataset}, data, {"run": Recipe("train", 1, run).id})
        summary = {
            "scores": [{"target": name, "metric": "accuracy", "value": value, "n": 5} for name in data],
            "irregularities": [],
            "run": run | {"cut": None, "departures": departures, "input_settings": {}},
        }
        workspace.build(recipe, workspace.folder(recipe, "x"), lambda draft: draft.summary.update(summary))

    return record


def rows(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def test_seeds_give_mean_sample_deviation_and_n_beside_the_published_figure(workspace, record):
    for seed, value in enumerate([80, 82, 84]):
        record(value, seed=seed)
    record(90, method="stydesty")
    text = report(workspace)
    assert rows(text)[0] == ["Source", "Target", "erm", "stydesty", "erm (published)", "stydesty (published)"]
    assert ["photo", "Avg. of 3", "82.0 ± 2.0 (n = 3)", "90.0 (n = 1)", "39.74", "63.25"] in rows(text)
    assert "best on the target domains" in text
    assert "Weights from the last step" in text


def test_the_overall_average_counts_only_complete_seeds_and_names_the_gaps(workspace, record):
    for source in DOMAINS:
        record(50, source), record(60, source, "stydesty")
    record(100, "photo", seed=1)
    text = report(workspace)
    assert rows(text)[-1] == ["All 4", "Avg. of 12", "50.0 (n = 1)", "60.0 (n = 1)", "52.55", "71.35"]
    assert "sketch with seed 1" in text


def test_other_settings_protocols_and_data_are_never_pooled(workspace, record):
    record(10), record(20, seed=1, lr=0.5), record(30, "cartoon,photo,sketch"), record(40, seed=2, version="new")
    text = report(workspace)
    assert text.count("## ") == 3
    assert "erm (lr=0.5)" in text
    assert "n = 2" not in text


def test_names_stay_text_in_markdown_and_spreadsheets(workspace, record):
    record(10, "a|b", dataset="own", domains=["a|b", "<b>_x_", "=1+1", "007"])
    assert [row[:2] for row in rows(report(workspace))[2:5]] == [
        [r"a\|b", "007"],
        [r"a\|b", r"\<b\>\_x\_"],
        [r"a\|b", "=1+1"],
    ]
    table = pd.read_csv(io.StringIO(report(workspace, "csv")), dtype=str)
    assert " ".join(table.columns[:9]) == "dataset method backbone source target seed metric value n"
    assert table["target"].tolist() == ["007", "<b>_x_", "'=1+1"]
