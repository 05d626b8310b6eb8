"""Translators in files: sdg's own, and generators in CycleGAN's .pth layout."""

import math
from pathlib import Path

import torch

from sdg.artifacts.artifact import Artifact
from sdg.artifacts.draft import Draft
from sdg.artifacts.files import check_exists
from sdg.artifacts.kinds import GENERATORS, SAMPLES, TRANSLATOR, TranslatorSummary
from sdg.core.data.bank import to_pixels
from sdg.core.data.sources import Sources
from sdg.core.engine.device import to_device
from sdg.core.translation.gan import faults, held_out, round_trips
from sdg.core.translation.translator import Translator, TranslatorBlueprint
from sdg.display.progress import say
from sdg.display.sheets import sheet
from sdg.errors import UserError
from sdg.models.checkpoint import read_state_dict
from sdg.models.file import read_state, write_state

SHOWN = 11  # images in a row of the sheet


def write_translator(draft: Draft, translator: Translator, sources: Sources) -> TranslatorSummary:
    """The weights, a sheet of held-out round trips, and what seems wrong with them."""
    write_state(draft.folder / GENERATORS, translator.state_dict(), translator.blueprint.dump())
    rows, errors, flags = [], [], []
    for (source, target), (images, there, back) in round_trips(translator, sources).items():
        shown = slice(None, None, math.ceil(len(images) / SHOWN))
        for label, batch in ((source, images), (f"as {target}", there), ("and back", back)):
            rows.append((label, list(to_pixels(batch[shown]))))
        errors.append((back - images).abs().mean().item())
        flags += [f"{source} to {target} {fault}" for fault in faults(images, there, held_out(sources, target))]
    draft.write(SAMPLES, sheet(rows))
    return {"cycle_error": sum(errors) / len(errors), "flags": flags}


def warn_of_flags(artifact: Artifact) -> None:
    for flag in TRANSLATOR.summary(artifact)["flags"]:
        say(f"Warning: the translation from {flag}. See {artifact.folder / SAMPLES}, and try another --seed.")


def load_translator(artifact: Artifact, device: torch.device) -> Translator:
    tensors, blueprint = read_state(artifact.file(GENERATORS))
    translator = Translator(TranslatorBlueprint.parse(blueprint))
    translator.load_state_dict(tensors)
    to_device(translator, device).requires_grad_(False)
    return translator


def generator_files(folder: Path, pair: tuple[str, ...]) -> list[Path]:
    """The file of the generator that draws in each of the two domains."""
    paths = [folder / f"{source}2{target}.pth" for source, target in (pair[::-1], pair)]
    for path in paths:
        check_exists(path, "Each generator's file is named <source>2<target>.pth.")
    return paths


def import_generators(paths: list[Path], pair: tuple[str, ...], size: tuple[int, int]) -> Translator:
    # Old files carry running statistics for instance norm, which it never uses.
    states = [
        {name: value for name, value in read_state_dict(path).items() if name.endswith((".weight", ".bias"))}
        for path in paths
    ]
    width = len(states[0].get("model.1.weight", [0]))
    blocks = sum(name.endswith("conv_block.1.weight") for name in states[0])
    translator = Translator(TranslatorBlueprint(kind="cyclegan", domains=pair, size=size, width=width, blocks=blocks))
    for generator, state, path in zip(translator.generators, states, paths, strict=True):
        try:
            generator.load_state_dict(state)
        except RuntimeError:
            raise UserError(f"{path} is not a CycleGAN ResNet generator of the same shape as its partner.") from None
    return translator
