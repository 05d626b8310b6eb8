"""Scientific TIFF, and the values of deep images."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from sdg.datasets.decode import decode, shown_size
from sdg.datasets.image_file import Unreadable

SIZE = (20, 28)
COLOUR = np.random.default_rng(0).integers(256, size=(*SIZE, 3), dtype=np.uint8)
GREY, PLANES = COLOUR[..., 0], COLOUR.transpose(2, 0, 1)
AS_GREY, NO_BLUE = COLOUR[..., [0, 0, 0]], COLOUR * np.uint8([1, 1, 0])
FIVE = np.concatenate([PLANES, PLANES[:2]])


def deep(levels):
    return levels.astype(np.uint16) * 257


def axes(names, **options):
    return {"metadata": {"axes": names}, "photometric": "minisblack", **options}


TIFFS = {
    "white is zero": (~deep(GREY), {"photometric": "miniswhite"}, AS_GREY),
    "white is zero, 8 bits": (~GREY, {"photometric": "miniswhite"}, AS_GREY),
    "half floats": ((GREY / 255).astype("f2"), {}, AS_GREY),
    "doubles": (GREY / 255, {}, AS_GREY),
    "big-endian floats, compressed": ((GREY / 255).astype("f4"), {"byteorder": ">", "compression": "lzw"}, AS_GREY),
    "big-endian BigTIFF": (GREY, {"byteorder": ">", "bigtiff": True}, AS_GREY),
    "colour floats": ((COLOUR / 255).astype("f4"), {"photometric": "rgb"}, COLOUR),
    "16-bit colour": (deep(COLOUR), {"photometric": "rgb"}, COLOUR),
    "16-bit planes": (deep(PLANES), {"photometric": "rgb", "planarconfig": "separate"}, COLOUR),
    "tiles with zstd": (COLOUR, {"tile": (16, 16), "compression": "zstd"}, COLOUR),
    "ImageJ channels": (PLANES, axes("CYX", imagej=True), COLOUR),
    "ImageJ hyperstack": (deep(np.stack([PLANES, ~PLANES])), axes("ZCYX", imagej=True), COLOUR),
    "OME channels": (deep(np.stack([PLANES, ~PLANES], 1)), axes("CTYX", ome=True), COLOUR),
    "two channels": (PLANES[:2], axes("CYX", imagej=True), NO_BLUE),
    "grey bands": (deep(COLOUR), {"photometric": "minisblack", "planarconfig": "contig"}, COLOUR),
    "a page for each row": (deep(COLOUR[..., :2]), {}, NO_BLUE),
    "slices": (deep(PLANES), axes("ZYX", imagej=True), AS_GREY),
}


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "image.tif")


@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_shows_what_was_saved(path, kind):
    array, options, expected = TIFFS[kind]
    tifffile.imwrite(path, array, **options)
    assert shown_size(path) == SIZE
    np.testing.assert_array_equal(decode(path, SIZE), expected)


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (FIVE, axes("CYX", imagej=True)),
        (deep(FIVE), {"photometric": "minisblack", "planarconfig": "separate"}),
        (FIVE.transpose(1, 2, 0), {"photometric": "rgb", "planarconfig": "contig", "extrasamples": [0, 0]}),
        (deep(FIVE).transpose(1, 2, 0), {}),
    ],
)
def test_more_than_three_bands_are_refused_by_that_name(path, array, options):
    tifffile.imwrite(path, array, **options)
    with pytest.raises(Unreadable, match="5 bands, and more than three bands"):
        decode(path, SIZE)


@pytest.mark.parametrize("kind", ["ImageJ channels", "OME channels", "doubles"])
def test_a_tiff_that_is_cut_short_is_unreadable(path, tmp_path, kind):
    array, options, _ = TIFFS[kind]
    tifffile.imwrite(path, array, **options)
    content = (tmp_path / "image.tif").read_bytes()
    (tmp_path / "image.tif").write_bytes(content[: len(content) // 2])
    with pytest.raises(Unreadable):
        decode(path, SIZE)


@pytest.mark.parametrize("array", [GREY, GREY / 255], ids=["pillow", "tifffile"])
@pytest.mark.parametrize("number", range(1, 9))
def test_a_tiff_is_turned_upright(path, array, number):
    tifffile.imwrite(path, array, extratags=[(0x112, "H", 1, number)])
    tagged = Image.fromarray(GREY)
    tagged.getexif()[0x112] = number
    np.testing.assert_array_equal(decode(path, shown_size(path))[..., 0], ImageOps.exif_transpose(tagged))


@pytest.mark.parametrize("name", ["png", "tif", "ppm"])
def test_colours_keep_all_their_bits(tmp_path, name):
    values, file = COLOUR.astype(np.uint16) + 30000, tmp_path / f"image.{name}"
    if name == "ppm":
        file.write_bytes(b"P6\n# a camera\n28 20\n65535\n" + values.astype(">u2").tobytes())
    else:
        imagecodecs.imwrite(file, values)
    np.testing.assert_array_equal(decode(str(file), SIZE, value_range=(30000, 30255)), COLOUR)


@pytest.mark.parametrize("fit", ["stretch", "crop", "pad"])
def test_a_range_gives_the_pixels_of_the_8_bit_image(fit):
    found = decode(COLOUR * 4.0 - 1000, (16, 12), fit, (-1000, 20))
    assert np.abs(found.astype(int) - decode(COLOUR, (16, 12), fit)).max() <= 1


@pytest.mark.parametrize("missing", [np.nan, np.finfo("f4").min])
def test_missing_values_are_black_and_do_not_spread(missing):
    values = np.full((32, 32), 1100, np.float32)
    values[:16], values[24, 8] = missing, missing
    pixels = decode(values, (8, 8), value_range=(1000, 1255))
    assert (np.unique(pixels[:4]).tolist(), np.unique(pixels[4:]).tolist()) == ([0], [100])


def test_what_is_clear_in_a_deep_image_is_white(tmp_path):
    values = np.full((8, 8), 100, np.uint16)
    values[:4] = 7
    Image.fromarray(values).save(tmp_path / "keyed.png", transparency=7)
    imagecodecs.imwrite(tmp_path / "alpha.png", np.stack([values, np.where(values == 7, 0, 65535).astype("u2")], 2))
    for name in ("keyed.png", "alpha.png"):
        assert decode(str(tmp_path / name), (8, 8), value_range=(0, 255))[[0, 7], 0, 0].tolist() == [255, 100]
        assert decode(str(tmp_path / name), (8, 8))[[0, 7], 0, 0].tolist() == [255, 0]
