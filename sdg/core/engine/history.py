"""The training log. Loss terms stay on the device until a row is due, so a step never waits for them."""

import math
from typing import Any

import torch
from torch import Tensor

from sdg.errors import SdgError


class Diverged(SdgError):
    def __init__(self, what: str, step: int) -> None:
        super().__init__(
            f"Training diverged: {what} is not finite at step {step}. "
            "Lower the learning rate with --set lr=VALUE or, if it ran in fp16, use --set precision=fp32. "
            "Any checkpoint from before that step is kept."
        )


class History:
    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []
        self._totals: dict[str, tuple[float, int]] = {}
        self.pending: list[tuple[int, str, Tensor]] = []

    def add(self, step: int, name: str, value: Tensor) -> None:
        self.pending.append((step, name, value.detach().float()))

    def collect(self) -> None:
        """Fetch the waiting terms in one transfer, and stop at the first that is not finite."""
        pending, self.pending = self.pending, []
        values = torch.stack([value for _, _, value in pending]).tolist() if pending else []
        for (step, name, _), value in zip(pending, values, strict=True):
            if not math.isfinite(value):
                raise Diverged(f"the term '{name}'", step)
            total, count = self._totals.get(name, (0.0, 0))
            self._totals[name] = (total + value, count + 1)

    def close_row(self, step: int) -> dict[str, float]:
        """Add a row with the mean of each term since the last one."""
        self.collect()
        self.rows.append({"step": step} | {name: total / count for name, (total, count) in self._totals.items()})
        self._totals = {}
        return self.rows[-1]

    def state(self) -> dict[str, Any]:
        self.collect()
        return {"rows": self.rows, "totals": self._totals}

    def restore(self, state: dict[str, Any]) -> None:
        self.rows, self._totals = state["rows"], state["totals"]
