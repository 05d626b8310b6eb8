import random
from collections import Counter, deque

import numpy as np
import torch
from torch import nn

from sdg.core.engine.plain_state import PlainState
from sdg.models.file import read_state, write_state


class Keeper(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.unlisted = nn.Linear(2, 2), [nn.Linear(2, 2)]
        self.register_buffer("scratch", torch.zeros(2), persistent=False)
        self.means = {parameter: torch.zeros_like(parameter) for parameter in self.layer.parameters()}
        self.recent, self.seen, self.nothing = deque(maxlen=2), Counter(), torch.empty(0, 3)
        self.generators = torch.Generator().manual_seed(0), random.Random(0), np.random.RandomState(0)

    def advance(self):
        first, second, third = self.generators
        draw = torch.rand((), generator=first).item() + second.random() + third.rand()
        self.unlisted[0].bias.data.fill_(draw)
        self.scratch += draw
        for parameter in self.layer.parameters():
            self.means[parameter] += draw
        self.recent.append(np.float32(draw))
        self.seen[3, "a"] += 1
        self.table = getattr(self, "table", np.eye(2)) * draw
        loose = self.unlisted[0].bias, self.scratch, *self.means.values(), self.nothing, self.table
        return [each.tolist() for each in loose], [*map(repr, self.recent)], dict(self.seen), self.layer.training


def test_a_module_that_is_built_anew_goes_on_as_the_first_does(tmp_path):
    first, second = Keeper(), Keeper()
    saving, restoring = (PlainState(each, torch.device("cpu")) for each in (first, second))
    for _ in range(3):
        first.advance()
    first.layer.eval()
    write_state(tmp_path / "state", *saving.state())
    restoring.restore(*read_state(tmp_path / "state"))
    assert second.advance() == first.advance()
