import numpy as np
import pytest
import torch

from sdg.models.calibration import calibration_error, fit_temperature


@pytest.mark.parametrize("temperature", [0.4, 1.0, 3.0])
def test_the_temperature_that_made_the_labels_is_found(temperature):
    logits = 2 * torch.randn(4000, 5)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert fit_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.08)


@pytest.mark.parametrize("count", [1, 3, 30, 300])
def test_perfect_validation_does_not_give_certainty(count):
    labels = torch.arange(count) % 3
    logits = 4.0 * torch.eye(3)[labels]
    confidence = (logits / fit_temperature(logits, labels)).softmax(1).max().item()
    assert 0.85 < confidence < 1 - 0.1 / (count + 2)


def test_one_image_barely_moves_the_temperature():
    assert 0.7 < fit_temperature(torch.tensor([[1.0, 0.0]]), torch.tensor([1])) < 1.4


def test_calibration_error_by_hand():
    # Two images at 0.9 with one right, and two at 0.5 with both right: gaps of 0.4 and 0.5 that must not cancel.
    assert calibration_error(np.array([0.9, 0.9, 0.5, 0.5]), np.array([True, False, True, True])) == pytest.approx(45)
    assert calibration_error(np.full(4, 0.75), np.array([True, True, True, False])) == pytest.approx(0)
