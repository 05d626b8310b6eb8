"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Root = Annotated[Path | None, Option(metavar="FOLDER", help="Where artifacts live. [default: $SDG_ROOT, else runs]")]
Run = Annotated[str, Argument(metavar="RUN", help="A trained run: its folder or its id.")]
Source = Annotated[str | None, Option(metavar="DOMAINS", help="The domains to train on, separated by commas.")]
Dataset = Annotated[
    str | None, Option(metavar="NAME", help="A prepared data set. [default: the one that has the source domains]")
]
Backbone = Annotated[str | None, Option(metavar="NAME", help="One of `sdg list backbones`. [default: resnet18]")]
Seed = Annotated[int | None, Option(help="Decides every random draw. [default: 0]")]
Steps = Annotated[int | None, Option(help="Training iterations.")]
BatchSize = Annotated[int | None, Option(help="Images per batch, over all the sources.")]
Device = Annotated[str | None, Option(metavar="NAME", help="cpu, cuda, cuda:N or mps. [default: cuda if there is one]")]
Config = Annotated[Path | None, Option(metavar="FILE", help="A YAML file, a manifest to replay, or `domainbed`.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any setting in `sdg list settings`. Repeatable.")
]
MaxMinutes = Annotated[float | None, Option(min=0, help="Save and exit with status 75 after this long.")]
From = Annotated[Path | None, Option("--from", metavar="PATH", help="A folder, archive, CSV, list or parquet file.")]
Lists = Annotated[Path | None, Option(metavar="FOLDER", help="Published split lists, such as photo_train_kfold.txt.")]
