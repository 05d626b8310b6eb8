"""Runs, searches and evaluations with given results, stored without training anything."""

import io
import json
import re

import numpy as np
import pandas as pd
from PIL import Image

from sdg.artifacts.manifest import Recipe
from sdg.artifacts.tensors import write_tensors
from sdg.display.spreadsheet import to_csv

PACS = ["art_painting", "cartoon", "photo", "sketch"]
DEFAULTS = {"steps": 10, "batch_size": 8, "size": "32", "lr": 0.1, "cut": None, "selection": "last"}
DEFAULTS |= {"weights": "imagenet", "alpha": 0.1}
STEPLESS = {"size": "32", "weights": "imagenet", "precision": "fp32", "flip": True, "recolour": True, "penalty": None}
DEPTH = {"crop": "eigen", "caps": [0.001, 80.0], "scaling": "none", "ground_truth": {"kitti": "lidar"}}


def record(
    store,
    value,
    source="photo",
    method="erm",
    *,
    seed=0,
    dataset="pacs",
    backbone="resnet18",
    domains=PACS,
    versions=None,
    scores=None,
    search=None,
    translations=None,
    files=None,
    run_files=None,
    summary=None,
    scored_as=None,
    defaults=DEFAULTS,
    form=None,
    **departures,
):
    """A run and its evaluation, with `value` as the accuracy on each other domain unless there are `scores`."""
    sources = source.split(",")
    settings = {"method": method, "dataset": dataset, "source": sources, "backbone": backbone, "seed": seed}
    data = {name: name + (versions or {}).get(name, "") for name in domains}
    seen = {name: data.pop(name) for name in sources}
    trained = Recipe("train", 1, settings | defaults | departures, seen, {"search": search.id} if search else {})
    run = _build(store, trained, dataset, {}, run_files)

    copy = {"revision": 1, "settings": trained.settings, "data": seen, "departures": departures}
    copy |= {"cut": search.summary["cut"] if search else departures.get("cut")}
    copy |= {"input_settings": {"search": search.settings} if search else {}}
    copy |= {"form": form} if form else {}
    copy["input_settings"] |= {"translations": translations} if translations else {}
    scores = scores or [(name, "accuracy", value) for name in data]
    rows = [{"target": target, "metric": metric, "value": value, "n": 5} for target, metric, value in scores]
    recipe = Recipe("evaluate", 1, {"dataset": dataset} | (scored_as or {}), data, {"run": run.id})
    _build(store, recipe, dataset, {"scores": rows, "irregularities": [], "run": copy} | (summary or {}), files)
    return run


def record_search(store, cut, candidates, source="photo", **more):
    settings = {"backbone": "resnet18", "weights": "imagenet", "size": "32", "candidates": candidates} | more
    shares = [{f"probability/{name}": 0.3 + 0.1 * step * (name == cut) for name in candidates} for step in range(4)]
    recipe = Recipe("search", 1, settings, {source: source})
    return _build(store, recipe, "pacs", {"cut": cut}, {"log.jsonl": log(shares)})


def log(rows):
    return "".join(json.dumps({"step": step} | row) + "\n" for step, row in enumerate(rows, 1))


def png(colour="red"):
    Image.new("RGB", (40, 20), colour).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def predictions(pairs):
    return to_csv(pd.DataFrame(pairs, columns=["label", "predicted"]))


def features(count=12, spread=1):
    source, restyled = spread * np.random.default_rng(0).normal(size=(2, count, 8)).astype(np.float16)
    return {"source": source, "restyled": restyled, "labels": np.arange(count) % 3}


def rows(markdown):
    """The cells of every table row."""
    lines = [line for line in markdown.splitlines() if line.startswith("|") and not line.startswith("| ---")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def _build(store, recipe, dataset, summary, files):
    def make(draft):
        for name, content in (files or {}).items():
            if isinstance(content, dict):
                write_tensors(draft.folder / name, content)
            else:
                draft.write(name, content)
        return summary

    return store.build(recipe, store.folder(recipe, dataset, "x"), make)
