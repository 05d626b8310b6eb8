import gzip

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits, load_sample_image

from benchmarks.copy_accuracy import EDITS, decoded
from sdg.datasets import copies
from sdg.datasets.copies import ImageSet, are_copies, connect, copy_links


@pytest.fixture(scope="module")
def photos():
    china = load_sample_image("china.jpg")
    return [china[top : top + 90, left : left + 120] for top in range(180, 330, 10) for left in range(0, 300, 10)]


@pytest.mark.parametrize("size", [(48, 48), (40, 64)])
@pytest.mark.parametrize("edit", EDITS)
def test_a_copy_is_found_among_crops_that_overlap_it(photos, edit, size):
    edited = [np.asarray(EDITS[edit](Image.fromarray(photo))) for photo in photos[::30]]
    images = ImageSet.join([decoded(photos, (48, 48)), decoded(edited, size)])
    keys = connect(images.keys, copy_links(images))
    assert keys[len(photos) :].tolist() == keys[: len(photos) : 30].tolist()
    assert len(set(keys)) == len(photos)
    found = are_copies(images, np.arange(len(photos), len(keys)), np.arange(30, len(photos)))
    assert found.tolist() == [False] + [True] * 14


def test_digits_that_look_alike_are_not_copies():
    digits = (load_digits().images * 255 / 16).astype(np.uint8)
    assert not len(copy_links(decoded(list(digits), (32, 32))))


def test_mnists_ones_are_not_copies(real_data):
    content = gzip.decompress((real_data / "digits/mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    assert not len(copy_links(decoded(list(np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28, 28)), (32, 32))))


def test_a_small_mark_or_another_colour_makes_another_image():
    part = np.full((128, 128, 3), 40, np.uint8)
    part[30:100, 20:110] = 130
    scratched, red = part.copy(), part.copy()
    scratched[60:62, 50:62] = 60
    red[30:100, 20:110] = (230, 80, 125)  # as bright as the grey
    assert not len(copy_links(decoded([part, scratched, red], (128, 128))))


@pytest.mark.parametrize("size", [(1, 1), (3, 50), (16, 16)])
def test_blank_images_are_copies_only_of_their_own_shade(size):
    images = decoded([np.full((8, 8), level, np.uint8) for level in (0, 0, 128, 255)], size)
    assert are_copies(images, np.arange(1, 4), np.arange(1)).tolist() == [True, False, False]
    assert not are_copies(images, np.arange(4), np.arange(0)).any()
    assert not len(are_copies(images, np.arange(0), np.arange(0)))


def test_the_pairs_that_are_compared_grow_linearly_even_if_all_look_alike():
    points = 100 + np.random.default_rng(0).random((3000, 36), np.float32)
    assert 2000 < len(copies._near_pairs(points, np.arange(3000))) <= copies.TREES * 3000
