"""What `sdg train` does with a user's own images when it is told neither the method nor the backbone."""

import math
from dataclasses import replace

from sdg.core.engine.device import select_device
from sdg.core.networks.backbones import find_backbone
from sdg.datasets.benchmarks import BENCHMARKS
from sdg.display.progress import say
from sdg.jobs.request import Request
from sdg.settings import as_written, format_size

METHOD, BACKBONE, SIDE = "shapemix-head", "dinov2-small", 224
BATCH_SIZE, VIEWS_PER_IMAGE, FEWEST_STEPS = 32, 2, 100
MOST_STEPS = {"cpu": 1000, "mps": 1000, "cuda": 10_000}
# Any of these says that the user has a network or a way of training in mind.
CHOICES = frozenset({"backbone", "weights", "cut", "optimizer", "lr", "schedule", "selection"})


def recommend(request: Request) -> Request:
    """The request with sdg's pick beneath it. Benchmarks keep their papers' network, so that tables compare."""
    data, dataset = request.data, request.data.dataset
    has_chosen = request.method or request.search or CHOICES & request.settings.keys()
    if has_chosen or dataset.name in BENCHMARKS or dataset.task != "classification":
        return request
    patch = find_backbone(BACKBONE).sides.step
    enlargement = max(1.0, SIDE / math.sqrt(math.prod(dataset.size)))
    height, width = (patch * max(2, int(side * enlargement / patch + 1e-6)) for side in dataset.size)
    views = VIEWS_PER_IMAGE * sum(dataset.domains[name].train for name in data.domains)
    steps = min(max(FEWEST_STEPS, views // BATCH_SIZE), MOST_STEPS[select_device(data.workspace.device).type])
    picked = {"backbone": BACKBONE, "steps": steps, "size": format_size((height, width)), **request.settings}
    say(
        f"Picked --method {METHOD} --backbone {BACKBONE} --steps {picked['steps']} "
        f"--set size={as_written(picked['size'])}: the most accurate on unseen styles of all that sdg has measured. "
        "For a smaller and faster model, use --method shapemix --backbone resnet18."
    )
    return replace(request, method=METHOD, settings=picked)
