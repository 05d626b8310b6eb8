import base64
import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.stats import binomtest

from sdg.artifacts.draft import Draft
from sdg.artifacts.manifest import Recipe
from sdg.display.review import review_lines, write_review
from sdg.display.review.scores import Accuracy, collapses, rejections

COLUMNS = ["label", "predicted", "confidence", "label_confidence"]


def table(rows, domain="site"):
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.assign(domain=domain, file=[f"{row}.png" for row in range(len(rows))])[["domain", "file", *COLUMNS]]


def answers(label, right, wrong, other="other"):
    return [(label, label, 0.9, 0.9)] * right + [(label, other, 0.6, 0.4)] * wrong


def grey(position):
    return np.full((8, 8, 3), 20 * position % 256, np.uint8)


@pytest.fixture
def review(tmp_path):
    def write(predictions, pixels_at=grey, findings=()):
        draft = Draft(tmp_path, Recipe("train", 1, {"dataset": "parts"}, {}, {}))
        write_review(draft, predictions, pixels_at, "five folds", findings)
        return draft.finish({})

    return write


@pytest.mark.parametrize("right, total", [(16, 19), (0, 12), (1, 1), (300, 300), (99_123, 100_000)])
def test_the_interval_is_wilsons(right, total):
    expected = binomtest(right, total).proportion_ci(method="wilson")
    assert Accuracy(right, total).interval == pytest.approx((100 * expected.low, 100 * expected.high), abs=0.01)


def test_the_terminal_gets_the_count_the_interval_and_the_class_that_collapsed(review):
    artifact = review(table([*answers("nut", 16, 0), *[("bolt", "nut", 0.9, 0.1)] * 3]))
    assert review_lines(artifact) == [
        "Accuracy (five folds): 84.2%, 16 of 19, between 62 and 94.",
        "Collapsed: bolt, 0 of 3 right, most often taken for nut (3).",
        "Labels that may be wrong: 0.",
        f"Review: {artifact.folder / 'review.html'}",
    ]


def test_a_class_can_collapse_in_one_domain_but_not_on_two_images():
    here = table(answers("a", 20, 0) + answers("rare", 0, 2) + answers("spread", 0, 2), "here")
    there = table(answers("a", 1, 9) + answers("weak", 4, 6) + answers("spread", 0, 2), "there")
    assert [phrase.partition(" right")[0] for phrase in collapses(pd.concat([here, there], ignore_index=True))] == [
        "spread, 0 of 4",
        "a in there, 1 of 10",
    ]


def test_suspects_are_ranked_and_each_image_is_shown_with_its_own_label(review):
    rows = [("a", "a", 0.9, 0.9), ("b", "a", 0.8, 0.2), ("c", "a", 0.45, 0.01), ("d", "a", 0.55, 0.45)]
    predictions = pd.concat([table(rows), table([("e", "a", 0.7, 0.02)])])  # its index repeats
    artifact = review(predictions)
    assert pd.read_csv(artifact.file("suspects.csv"))["label"].tolist() == ["e", "b"]
    assert len(pd.read_csv(artifact.file("predictions.csv"))) == 5
    cards = re.findall(r'base64,([^"]+)".*?Labelled <b>(\w)', artifact.file("review.html").read_text(), re.S)
    shades = [(label, Image.open(io.BytesIO(base64.b64decode(data))).getpixel((0, 0))[0]) for data, label in cards]
    assert shades == [("e", 80), ("b", 20), ("d", 60), ("c", 40)]


def test_rejection_keeps_an_image_that_is_exactly_at_the_threshold():
    random = np.random.default_rng(0)
    predictions = table([("a", random.choice(["a", "b"]), random.integers(5, 10) / 10, 0.3) for _ in range(50)])
    found = rejections(predictions, [0, 0.7, 0.9, 0.95])
    assert [row.threshold for row in found] == [0, 0.7, 0.9]
    for threshold, rejected, accuracy in found:
        kept = predictions[predictions["confidence"] >= threshold]
        assert (rejected, *accuracy) == (100 - 2 * len(kept), (kept["predicted"] == "a").sum(), len(kept))


def test_names_stay_text(review):
    name = '="><script>{{ 7*7 }}\x1b[2J'
    artifact = review(table([(name, "b", 0.9, 0.1)] * 3, name).assign(file=name), findings=[name])
    page = artifact.file("review.html").read_text()
    assert "<script" not in page and "\x1b" not in page and r"&lt;script&gt;{{ 7*7 }}\x1b[2J" in page
    assert "\x1b" not in "".join(review_lines(artifact))
    assert pd.read_csv(artifact.file("predictions.csv"))["label"][0] == f"'{name}"


def test_the_page_stays_small_with_many_images_and_classes(review):
    asked, random = [], np.random.default_rng(0)
    rows = [
        (f"c{a}", f"c{b}", share, 1 - share)
        for (a, b), share in zip(random.integers(1000, size=(10_000, 2)), random.uniform(0.5, 1, 10_000), strict=True)
    ]
    artifact = review(
        table(rows + [(f"c{a}", f"c{a}", 0.9, 0.9) for a in range(900)] * 10),
        lambda position: asked.append(position) or grey(position),
    )
    assert len(asked) < 100 and artifact.file("review.html").stat().st_size < 200_000
    assert len(review_lines(artifact)) < 10
    assert len(pd.read_csv(artifact.file("suspects.csv"))) > 3000


@pytest.mark.parametrize("rows", [[], answers("a", 1, 0), answers("a", 0, 1)])
def test_one_image_makes_a_review_and_none_does_not(review, rows):
    artifact = review(table(rows))
    assert ("review.html" in artifact.manifest.files) == bool(review_lines(artifact)) == bool(rows)


def test_it_imports_neither_torch_nor_matplotlib():
    code = "import sys, sdg.display.review; assert not {'torch', 'matplotlib'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
