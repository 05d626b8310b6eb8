from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from sdg.core.data.bank import Batch
from sdg.core.data.shifts import RESTYLING
from sdg.core.engine import processes
from sdg.core.engine.loop import Engine
from sdg.core.engine.optim import Group
from sdg.core.losses import alignment, negative_log_likelihood
from sdg.core.methods._stylization import StylizationSettings, StylizingMethod
from sdg.core.methods.stydesty.other_stylizers import AutoAugment, Dcgan, Unchanged
from sdg.core.methods.stydesty.semantic import SemanticNetwork
from sdg.core.networks.backbones import find_backbone
from sdg.core.networks.backbones.spec import Weights
from sdg.core.networks.heads import Embedding
from sdg.core.networks.network import TRANSFER
from sdg.core.networks.style_transfer import StyleTransfer
from sdg.settings import WeightsName

TRANSFER_SHARE = 0.1  # of the run, in which only the style-transfer network learns


class StyDeStySettings(StylizationSettings):
    perceptual: float = Field(1.0, ge=0)
    """λ: weight of the likelihood term within the alignment."""
    head_steps: int = Field(10, gt=0)
    """T_H: updates of the task head per iteration, each on a fresh batch."""
    stylizer: Literal["blocks", "none", "autoaugment", "dcgan"] = "blocks"
    """What restyles the images: the paper's `blocks`, or for an ablation `none`, `autoaugment` or `dcgan`."""
    destylizer: Literal["adain", "none", "style-transfer"] = "adain"
    """What removes styles: `adain` at the cut, or for an ablation `none` or a separate `style-transfer` network."""
    end_to_end: bool = False
    """An ablation: update the destylizer and the task head together, once per iteration."""
    adversarial: bool = True
    """Train the stylizer against the network. Without it, styles are only random."""
    semantic_weights: WeightsName | None = "pretrained"
    """For depth, the VGG19 that judges restyled images: `pretrained`, `none`, or a local file."""

    @property
    def is_for_depth(self) -> bool:
        return find_backbone(self.backbone).task == "depth"

    @property
    def needs_cut(self) -> bool:
        return self.destylizer != "style-transfer"

    @property
    def extra_weights(self) -> dict[str, str]:
        return {"semantic_weights": SemanticNetwork.PRETRAINED} if self.is_for_depth else {}

    @model_validator(mode="after")
    def _check_ablations(self) -> Self:
        if self.destylizer == "style-transfer" and (self.cut or self.end_to_end):
            raise ValueError(
                "destylizer=style-transfer works on the image and is trained apart from the task. "
                "Leave out --cut, the search and end_to_end."
            )
        if self.stylizer == "autoaugment" and self.is_for_depth:
            raise ValueError("stylizer=autoaugment moves pixels away from their depths. Use blocks, dcgan or none.")
        return self


class StyDeSty(StylizingMethod):
    """A stylizer G and a destylizer F play against each other under a task head H (Liu et al. 2024)."""

    Settings = StyDeStySettings
    settings: StyDeStySettings
    replayable = splittable = True
    head = "gaussian"
    featured = True
    tasks = ("classification", "depth")

    @classmethod
    def shifts_trained_on(cls, settings: Mapping[str, Any]) -> tuple[str, ...]:
        return () if settings["stylizer"] == "none" else RESTYLING

    def load_extra(self, name: str, state: Weights | None) -> None:
        if self.semantic and state is not None:
            self.semantic.load(state)

    @property
    def boundary(self) -> str:
        """The block at which F ends and H begins."""
        return self.settings.cut or TRANSFER

    def cuts(self) -> tuple[str, ...]:
        return () if self.settings.destylizer == "none" else (self.boundary,)

    def setup(self) -> None:
        super().setup()
        self.semantic = SemanticNetwork() if self.settings.is_for_depth else None
        self.plays_against = self.settings.adversarial and self.settings.stylizer in ("blocks", "dcgan")

    def build_stylizer(self) -> nn.Module:
        match self.settings.stylizer:
            case "blocks":
                return super().build_stylizer()
            case "none":
                return Unchanged()
            case "autoaugment":
                return AutoAugment()
            case "dcgan":
                return Dcgan(self.settings.blend)

    def groups(self) -> dict[str, Group]:
        front = self.network.parameters_in(until=self.boundary)
        destylizer = Group(front)
        if self.boundary == TRANSFER:
            destylizer = Group(front, lr=1e-3, optimizer="adam", momentum=0.9, weight_decay=0, schedule="constant")
        return {
            "destylizer": destylizer,
            **({"stylizer": self.stylizer_group()} if self.plays_against else {}),
            "head": Group(self.network.parameters_in(after=self.boundary)),
        }

    def phase(self, engine: Engine) -> bool:
        """Whether only the style-transfer network learns."""
        return self.boundary == TRANSFER and engine.progress < TRANSFER_SHARE

    def step(self, engine: Engine) -> None:
        settings = self.settings
        if engine.phase:
            for _ in range(settings.head_steps):
                engine.update("destylizer", self.transfer_loss, engine.batch())
            # Each process has measured the common style on its own share.
            processes.average(self.network.blocks[TRANSFER].get_submodule("style").state_dict().values())
            return
        batch = engine.batch()
        if self.boundary != TRANSFER:
            engine.update(("destylizer", "head") if settings.end_to_end else "destylizer", self.destylizer_loss, batch)
        if self.plays_against:
            engine.update("stylizer", self.stylizer_loss, batch)
        for _ in range(0 if settings.end_to_end else settings.head_steps):
            engine.update("head", self.head_loss, engine.batch())

    def destylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        return self._compare(self.inputs(batch), batch)[0]

    def stylizer_loss(self, batch: Batch) -> dict[str, Tensor]:
        images = self.inputs(batch, fresh=False)
        terms, embedding = self._compare(images, batch)
        return self.opposed(terms, *self._semantic_features(images, embedding))

    def head_loss(self, batch: Batch) -> Tensor:
        return self.paired_loss(self.network(self.inputs(batch)), batch)

    def transfer_loss(self, batch: Batch) -> dict[str, Tensor]:
        transfer = self.network.blocks[TRANSFER]
        assert isinstance(transfer, StyleTransfer)
        return {"reconstruction": transfer.reconstruction_loss(self.network.normalise(batch.images))}

    def _compare(self, images: Tensor, batch: Batch) -> tuple[dict[str, Tensor], Embedding]:
        """Eq. 6, and the embeddings of the restyled and the original images."""
        settings, head, count = self.settings, self.gaussian_head, len(batch)
        destylized = self.network.run(images, until=self.boundary)
        sample, mean, log_variance = embedding = head.embed(self.network.run(destylized, after=self.boundary))
        likelihood = negative_log_likelihood(sample[:count], mean[count:], log_variance[count:])
        return {
            "task": self.paired_loss(head.classifier(sample), batch),
            "alignment": settings.alpha * alignment(self.network.comparable(destylized, self.boundary)),
            "likelihood": settings.alpha * settings.perceptual * likelihood,
        }, embedding

    def _semantic_features(self, images: Tensor, embedding: Embedding) -> tuple[Tensor, ...]:
        """What the MMD compares, for restyled and original images: a classifier's embedding, or VGG19's for depth."""
        if self.semantic is None:
            return embedding.sample.chunk(2)
        restyled, originals = images.chunk(2)
        with torch.no_grad():
            reference = self.semantic(originals)
        return self.semantic(restyled), reference
