import numpy as np
import pytest
import torch
from PIL import Image

from sdg.core.data.resample import resample
from sdg.datasets.decode import decode

FITS = ["stretch", "crop", "pad"]


def resampled(pixels, size, fit, dtype=torch.float32):
    return resample(torch.tensor(pixels).permute(2, 0, 1)[None].to(dtype), size, fit)[0].permute(1, 2, 0).float()


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("size", [(24, 32), (100, 37), (11, 90), (301, 200), (5, 7), (21, 64), (23, 64), (1, 500)])
def test_the_graph_resizes_as_the_decoder_does(fit, size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    np.testing.assert_allclose(resampled(pixels, (24, 32), fit), decode(pixels, (24, 32), fit), atol=1)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(("frame", "size"), [((4321, 97), (300, 9)), ((61, 7681), (5, 521))])
def test_narrow_floats_do_not_lose_their_place_in_a_long_line(dtype, fit, frame, size):
    blots = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    pixels = np.asarray(Image.fromarray(blots).resize(frame[::-1]))
    np.testing.assert_allclose(resampled(pixels, size, fit, dtype), decode(pixels, size, fit), atol=3)
