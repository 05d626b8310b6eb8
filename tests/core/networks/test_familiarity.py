import pytest
import torch
from torch.nn import functional as F

from sdg.core.networks.familiarity import Familiarity

AXES = torch.eye(32)
KINDS = torch.arange(400) % 2
LOGITS = torch.tensor([[9.0, 0.0]])


def around(centres):
    return centres + 0.05 * torch.randn(centres.shape)


def confidence(familiarity, features):
    return familiarity(LOGITS.expand(len(features), -1), features).exp()[:, 0]


def test_confidence_falls_on_junk_alone_and_no_label_changes():
    familiarity = Familiarity.fit(around(AXES[KINDS]), KINDS, around(AXES[5:15]), reach=1)
    real, junk = around(AXES[KINDS]), around(AXES[15:])
    assert 0.02 < familiarity.is_unusual(real).float().mean() < 0.1
    assert confidence(familiarity, real).min() > 0.9
    assert familiarity.is_unusual(junk).all()
    assert ((confidence(familiarity, junk) > 0.5) & (confidence(familiarity, junk) < 0.65)).all()


def test_a_new_style_is_familiar_by_its_name():
    style, new_style, names = 3 * AXES[2], 3 * AXES[3], AXES[:2]
    source, restyled, junk = around(AXES[KINDS] + style), around(AXES[KINDS] + new_style), around(AXES[5:15]) * 3
    assert confidence(Familiarity.fit(source, KINDS, junk, 0.6), restyled).max() < 0.8
    assert confidence(Familiarity.fit(source, KINDS, junk, 0.6, F.normalize(names)), restyled).min() > 0.8


def test_a_class_may_look_like_junk():
    familiarity = Familiarity.fit(around(AXES[KINDS]), KINDS, junk=AXES[:1], reach=1)
    assert (confidence(familiarity, around(AXES[KINDS])) > 0.8).float().mean() > 0.95


def test_the_shared_shift_is_the_new_styles_part_of_the_variation():
    familiarity = Familiarity.fit(around(AXES[KINDS]), KINDS, around(AXES[5:15]), reach=1)
    assert familiarity.shared_shift(around(AXES[KINDS])) < 0.01
    style, noise = 0.2**2, 31 * 0.05**2
    shift = familiarity.shared_shift(around(AXES[KINDS] + 0.2 * AXES[3]))
    assert shift == pytest.approx(style / (style + noise), abs=0.03)
