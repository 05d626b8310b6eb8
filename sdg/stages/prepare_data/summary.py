"""What `prepare-data` shows of its result."""

from collections.abc import Sequence

from sdg.artifacts.kinds import AUDIT, CONTACT_SHEET, DATA
from sdg.datasets.decode import Pixels
from sdg.datasets.prepared import Dataset
from sdg.datasets.value_range import describe
from sdg.display.progress import say
from sdg.display.sheets import sheet
from sdg.errors import listed
from sdg.settings import as_written
from sdg.stages.prepare_data.audit import Writers
from sdg.stages.prepare_data.shards import CLASSES_SHOWN


def contact_sheet(writers: Writers, classes: Sequence[str]) -> bytes:
    shown = classes[:CLASSES_SHOWN]
    rows: list[tuple[str, Sequence[Pixels | None]]] = []
    for domain, writer in writers.items():
        rows.append((domain, [writer.examples.get(number) for number in range(len(shown or writer.shaded) or 1)]))
        if writer.shaded:
            rows.append(("depth", writer.shaded))
    return sheet(rows, shown)


def summarise(dataset: Dataset) -> None:
    summary, settings, folder = DATA.summary(dataset.artifact), dataset.artifact.settings, dataset.artifact.folder
    if dataset.depth:
        say(f"{dataset.name}: depth, scored up to {dataset.depth['cap']:g} m (crop: {dataset.depth['crop']})")
    else:
        say(f"{dataset.name}: {len(dataset.classes)} classes ({listed(dataset.classes)})")
    for name, domain in dataset.domains.items():
        line = f"  {name}: {domain.images:,} images, {domain.train:,} to train on and {domain.validation:,} held out"
        if domain.train and domain.scored < domain.images:
            line += f", {domain.scored:,} to score"
        if dataset.depth:
            nearest, farthest = summary["depth_ranges"][name]
            line += f"; depths from {nearest:.3g} to {farthest:.3g} m ({dataset.depth['ground_truth'][name]})"
        if (scale := dataset.scales.get(name)) and scale.range:
            line += f"; black to white is {describe(scale.range)}"
        say(line)
    if settings["depth_scale"] and "maps" in dataset.depth.get("ground_truth", {}).values():
        say(f"In 16-bit maps, {settings['depth_scale']:g} was read as one metre. --set depth_scale=N changes that.")
    if dataset.defaults:
        say(f"Training defaults: {' '.join(f'{name}={as_written(value)}' for name, value in dataset.defaults.items())}")
    for finding in summary["findings"]:
        say(finding)
    if dataset.irregularities:
        say(f"This is not the standard {dataset.name}: {'; '.join(dataset.irregularities)}. Tables will say so.")
    say(f"Audit: {folder / AUDIT}")
    say(f"Contact sheet: {folder / CONTACT_SHEET}")
