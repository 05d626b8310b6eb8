"""Every learner at a tiny size, with the settings that give it more than one phase."""

import torch

from sdg.core.methods import find_method, method_names
from sdg.core.search.gumbel import CoarseToFineSearch, GumbelSearch
from sdg.core.search.trials import Trial
from sdg.core.student import Student
from sdg.core.translation.cyclegan import CycleGan
from sdg.core.translation.gan import Gan
from sdg.core.translation.stargan import StarGan
from tests.core.translation.test_gans import gan_engine
from tests.scenes import make_depth_sources
from tests.support import make_engine, make_sources

EVERY_AUGMENTATION = {"crop": 0.5, "shift": 0.1, "rotate": 5, "jitter": 0.2, "hue": 0.1, "greyscale": 0.1}
ASCENT = {"ascent_steps": 1, "rounds": 2, "interval": 0.33}
SETTINGS = {
    "erm": EVERY_AUGMENTATION | {"selection": "swad"},
    "stydesty": {"cut": "pool1", "head_steps": 2, "wide_kernels": 5, "colour_dropout": 0.2},
    "ada": ASCENT,
    "me-ada": ASCENT,
    "m-ada": ASCENT | {"autoencoder_updates": 1},
    "cirl": {"masker_width": 32},
    "meta-causal": {"levels": 1, "single_factors": 1},
    "rsc": {"challenged_late": 1},
}
LEARNERS = {name: (find_method(name), SETTINGS.get(name, {})) for name in method_names()} | {
    "stydesty-transfer": (find_method("stydesty"), {"destylizer": "style-transfer", "head_steps": 1}),
    "stydesty-dcgan": (find_method("stydesty"), {"cut": "pool1", "stylizer": "dcgan", "head_steps": 1}),
    "erm-depth": (find_method("erm"), {"backbone": "unet-small", "size": 32, "crop": 0.8}),
    "shapemix-rewound": (find_method("shapemix"), {"weights": "pretrained", "rewind": 0.4, "translations": 0.5}),
    "distil": (Student, {}),
    "trial": (Trial, {"cut": "pool1", "steps": 4}),
    "search": (GumbelSearch, {"candidates": "conv1,pool1", "patience": 1}),
    "coarse-to-fine": (CoarseToFineSearch, {"candidates": "conv1,relu1,pool1,conv2", "patience": 1}),
    "cyclegan": (CycleGan, {"pool": 5}),
    "stargan": (StarGan, {"critic_steps": 2}),
}


def those_that_are(promise):
    return [name for name, (learner, _) in LEARNERS.items() if getattr(learner, promise)]


def tiny_engine(name, device="cpu", **values):
    learner, settings = LEARNERS[name]
    sources = make_sources(2, count=10, side=16, device=device)
    if name.endswith("depth"):
        sources = make_depth_sources(10, (32, 32))
        sources.bank.device = torch.device(device)
        sources.bank.labels.shards[0][::2, :, :24] = 0  # images differ in how much of them was measured
    values = {"size": 16, "batch_size": 4, "validations": 2} | settings | values
    return (gan_engine if issubclass(learner, Gan) else make_engine)(learner, sources, **values)
