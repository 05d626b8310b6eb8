"""What the engine asks of the thing that it trains."""

from typing import TYPE_CHECKING

from torch import nn

from sdg.core.engine.optim import Group

if TYPE_CHECKING:
    from sdg.core.engine.loop import Engine


class Learner(nn.Module):
    """Whatever changes during training must be a parameter or a buffer: that is all a checkpoint holds."""

    def groups(self) -> dict[str, Group]:
        raise NotImplementedError

    def start(self, engine: "Engine") -> None:
        """Called once before the first step, and not again on resuming."""

    def step(self, engine: "Engine") -> None:
        """One iteration, made of `engine.update` calls. It builds no modules and reads no tensor's value."""
        raise NotImplementedError

    def after_step(self, engine: "Engine") -> None:
        """Bookkeeping that is the same whatever `step` does."""

    def observe(self) -> dict[str, float]:
        """Extra values for each row of the log."""
        return {}

    def validate(self, engine: "Engine") -> dict[str, float]:
        """Scores on held-out source images. Called in evaluation mode, without gradients."""
        return {}

    def has_converged(self) -> bool:
        """Asked at each row of the log; True ends the run early."""
        return False

    def finish(self, engine: "Engine") -> None:
        """Called once after the last step."""
