"""The engine: batches, precision, gradients, optimiser steps and the log."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from sdg.core.data.augment import augment
from sdg.core.data.bank import Batch
from sdg.core.data.sampler import Sampler
from sdg.core.data.sources import Sources
from sdg.core.engine.device import uses_bf16
from sdg.core.engine.history import Diverged, History
from sdg.core.engine.learner import Learner
from sdg.core.engine.optim import Stepper
from sdg.core.engine.settings import EngineSettings

# One loss, or named terms that are summed and logged apart.
Loss = Tensor | Mapping[str, Tensor]


class Engine:
    def __init__(self, build: Callable[[], Learner], settings: EngineSettings, sources: Sources) -> None:
        self.settings, self.sources, self.device = settings, sources, sources.bank.device
        self.bf16 = uses_bf16(settings.precision, self.device)
        self.step = 0  # the number of steps done
        self.done = False
        self.history = History()
        self.sampler = Sampler(sources, settings.batch_size, settings.balance, settings.seed)
        self.reseed("build")
        self.learner = build()
        place(self.learner, self.device).train()
        self._parameters = list(self.learner.parameters())
        self._steppers = {name: Stepper(group, settings) for name, group in self.learner.groups().items()}
        self._learning: Sequence[str] = ()

    @property
    def progress(self) -> float:
        """The share of the run that is done."""
        return self.step / self.settings.steps

    def batch(self) -> Batch:
        """A fresh, augmented training batch."""
        return augment(next(self.sampler), self.settings)

    def autocast(self) -> torch.autocast:
        # Cached casts would outlive an optimiser step and silently reuse the old weights.
        return torch.autocast(self.device.type, torch.bfloat16, self.bf16, cache_enabled=False)

    def update(self, groups: str | Sequence[str], loss: Callable[..., Loss], *arguments: Any) -> None:
        """Lower `loss(*arguments)` by one step of the named groups. No other weight gets a gradient."""
        names = (groups,) if isinstance(groups, str) else groups
        self._learn_only(names)
        with self.autocast():
            result = loss(*arguments)
        terms = {"loss": result} if isinstance(result, Tensor) else result
        total = torch.stack([value.float() for value in terms.values()]).sum()
        total.backward()
        for name in names:
            self._steppers[name].step(self.progress)
        for term, value in terms.items():
            self.history.add(self.step + 1, f"{names[0]}/{term}", value)

    def advance(self) -> dict[str, float] | None:
        """Take one step, and return the row of the log that it completes, if any."""
        if self.step == 0:
            self.reseed("start")
            self.learner.start(self)
        self.reseed(self.step)
        self.learner.step(self)
        self.step += 1
        self.learner.after_step(self)

        steps, validations = self.settings.steps, self.settings.validations
        validation_due = self.step * validations // steps > (self.step - 1) * validations // steps
        if not validation_due and self.step % min(50, max(1, steps // 100)):
            return None
        row = self.history.close_row(self.step)
        row |= self.learner.observe()
        self.done = self.step == steps or self.learner.has_converged()
        if validation_due or self.done:
            with self.evaluating():
                row |= {f"validation/{name}": value for name, value in self.learner.validate(self).items()}
        return row

    def finish(self) -> None:
        self.reseed("finish")
        self.learner.finish(self)
        self._check_weights()

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        self.learner.eval()
        try:
            with torch.no_grad(), self.autocast():
                yield
        finally:
            self.learner.train()

    def reseed(self, moment: int | str) -> None:
        """Random draws depend on the seed and the moment alone, so no generator state needs saving."""
        seed = zlib.crc32(f"{self.settings.seed}/{moment}".encode())
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Everything needed to continue, as tensors and plain values."""
        values = {"step": self.step, "done": self.done, "drawn": self.sampler.drawn, "log": self.history.state()}
        self._check_weights()
        tensors = {f"learner/{name}": value for name, value in self.learner.state_dict().items()}
        for group, stepper in self._steppers.items():
            tensors |= {f"optimizer/{group}/{name}": value for name, value in stepper.state().items()}
        return tensors, values

    def restore(self, tensors: Mapping[str, Tensor], values: Mapping[str, Any]) -> None:
        def under(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

        self.learner.load_state_dict(under("learner/"))
        for group, stepper in self._steppers.items():
            stepper.restore(under(f"optimizer/{group}/"))
        self.step, self.done, self.sampler.drawn = values["step"], values["done"], values["drawn"]
        self.history.restore(values["log"])

    def _learn_only(self, groups: Sequence[str]) -> None:
        if groups != self._learning:
            learning = {id(parameter) for name in groups for parameter in self._steppers[name].parameters}
            for parameter in self._parameters:
                parameter.requires_grad_(id(parameter) in learning)
            self._learning = groups

    def _check_weights(self) -> None:
        for name, parameter in self.learner.named_parameters():
            if not parameter.isfinite().all():
                raise Diverged(f"the weight '{name}'", self.step)


def place(module: nn.Module, device: torch.device) -> nn.Module:
    """Move to the device, with convolution weights channels-last, which is faster on CPUs and GPUs alike."""
    for layer in module.to(device).modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return module
