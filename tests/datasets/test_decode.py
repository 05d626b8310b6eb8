import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from sdg.datasets.decode import decode, shown_size
from sdg.datasets.image_file import Unreadable

RED, BLUE, WHITE, GREY = [255, 0, 0], [0, 0, 255], [255, 255, 255], [128, 128, 128]


@pytest.fixture
def shown(tmp_path):
    def save_and_decode(picture, name="picture.png", size=None, fit="stretch", **options):
        picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
        picture.save(tmp_path / name, **options)
        return decode(str(tmp_path / name), size or picture.size[::-1], fit).astype(int)

    return save_and_decode


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def red_beside_blue(height=16, width=32):
    return np.array([[RED] * (width // 2) + [BLUE] * (width // 2)] * height, np.uint8)


@pytest.mark.parametrize("suffix", ["JPG", "jfif", "webp", "avif", "tif", "bmp", "gif", "ppm"])
def test_each_format_is_read(shown, suffix):
    assert np.abs(shown(red_beside_blue(), f"image.{suffix}")[8, [2, 29]] - [RED, BLUE]).max() < 12


@pytest.mark.parametrize("name", ["phone.heic", "renamed.jpg"])
def test_heic_is_read_or_names_the_extra(tmp_path, monkeypatch, name):
    heif = pytest.importorskip("pillow_heif")
    heif.from_pillow(Image.fromarray(red_beside_blue(64, 128))).save(tmp_path / name)
    assert np.abs(decode(str(tmp_path / name), (16, 32))[8, [2, 29]].astype(int) - [RED, BLUE]).max() < 12
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(Unreadable, match="heic extra"):
        decode(str(tmp_path / name), (16, 32))


def test_exif_rotation_is_applied(shown, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise, which takes the left to the top
    pixels = shown(red_beside_blue(), "turned.jpg", (32, 16), exif=exif)
    assert np.abs(pixels[[2, 29], 8] - [RED, BLUE]).max() < 12
    assert shown_size(str(tmp_path / "turned.jpg")) == (32, 16)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_black_ink_on_a_clear_background_stays_visible(shown, mode):
    ink = np.zeros((8, 8, 4), np.uint8)
    ink[:4, :, 3] = 255
    assert shown(Image.fromarray(ink).convert(mode))[[0, 7], 0].tolist() == [[0, 0, 0], WHITE]


@pytest.mark.parametrize("name", ["deep.png", "deep.tif", "deep.pgm"])
def test_sixteen_bit_30000_becomes_117(shown, name):
    assert (shown(np.full((8, 8), 30000, np.uint16), name) == 117).all()


def test_floating_point_runs_from_zero_to_one(shown):
    assert (shown(np.full((8, 8), 0.2, np.float32), "float.tif") == 51).all()


def test_cmyk_becomes_rgb(shown):
    assert np.abs(shown(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "print.jpg") - RED).max() < 4


def test_a_colour_profile_is_applied_and_a_broken_one_ignored(shown):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    for profile, expected in ((swapped, [BLUE, RED]), (srgb, [RED, BLUE]), (b"broken", [RED, BLUE])):
        assert np.abs(shown(red_beside_blue(), icc_profile=profile)[8, [2, 29]] - expected).max() <= 1


def test_crop_keeps_the_middle_and_pad_keeps_everything(shown):
    wide = np.array([[RED] * 8 + [WHITE] * 16 + [BLUE] * 8] * 8, np.uint8)
    assert (shown(wide, size=(8, 8), fit="crop") == 255).all()
    padded = shown(wide, size=(16, 16), fit="pad")
    assert padded[[0, 8, 8, 8, 15], [8, 0, 8, 15, 8]].tolist() == [GREY, RED, WHITE, BLUE, GREY]
    assert shown(np.zeros((1, 500, 3), np.uint8), size=(8, 8), fit="pad").min() == 0


def test_a_truncated_jpeg_is_unreadable(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(Unreadable, match="truncated"):
        decode(str(path), (8, 8))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("lost", [1, 2, 30])
def test_a_jpeg_that_lacks_only_its_last_bytes_is_read(tmp_path, progressive, lost):
    path = tmp_path / "cut.jpg"
    Image.fromarray(noise(96, 96, 3)).save(path, progressive=progressive)
    whole, content = decode(str(path), (96, 96)), path.read_bytes()
    path.write_bytes(content[:-lost])
    np.testing.assert_array_equal(decode(str(path), (96, 96))[:72], whole[:72])
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(Unreadable, match="truncated"):
        decode(str(path), (96, 96))


def test_a_mistyped_tag_does_not_hide_the_orientation(shown):
    entries = struct.pack(">HHIHH", 0x112, 3, 1, 6, 0) + struct.pack(">HHI4s", 0x11B, 2, 4, b"300")  # dpi as text
    exif = b"Exif\0\0MM\0*" + struct.pack(">IH", 8, 2) + entries + bytes(4)
    pixels = shown(red_beside_blue(), "turned.jpg", (32, 16), exif=exif, dpi=(300, 300))
    assert np.abs(pixels[[2, 29], 8] - [RED, BLUE]).max() < 12


@pytest.mark.parametrize("name", ["image.png", "image.webp"])
def test_tags_that_cannot_be_parsed_are_ignored(shown, name):
    assert (shown(red_beside_blue(), name, exif=b"Exif\0\0no tags here", lossless=True) == red_beside_blue()).all()


def test_a_large_profile_is_read(shown):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes().ljust(3 * 2**20, b"\0")
    assert (shown(red_beside_blue(), icc_profile=profile) == red_beside_blue()).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.bmp", "a.gif", "deep.png", "deep.tif", "deep.pgm"])
def test_a_damaged_file_is_read_or_unreadable(tmp_path, monkeypatch, name):
    monkeypatch.setattr("sdg.datasets.image_file.MAX_PIXELS", 10_000)
    path, random, refused = tmp_path / name, np.random.default_rng(0), 0
    Image.fromarray(noise(8, 8).astype(np.uint16 if "deep" in name else np.uint8)).save(path)
    content = path.read_bytes()
    for _ in range(40):
        damaged = bytearray(content)
        damaged[random.integers(min(len(content), 160))] = random.integers(256)
        path.write_bytes(damaged[: random.choice([len(content), random.integers(len(content))])])
        try:
            assert decode(str(path), (8, 8)).shape == (8, 8, 3)
        except Unreadable:
            refused += 1
    assert refused


def test_a_50_megapixel_photo_is_never_decoded_whole(tmp_path, monkeypatch):
    Image.new("L", (8192, 6144), 90).save(tmp_path / "phone.jpg")
    sizes, resize = [], Image.Image.resize
    monkeypatch.setattr(Image.Image, "resize", lambda self, *rest: sizes.append(self.size) or resize(self, *rest))
    assert (decode(str(tmp_path / "phone.jpg"), (224, 224)) == 90).all()
    assert sizes == [(1024, 768)]


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0)
    chunks = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"
    (tmp_path / "vast.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    with pytest.raises(Unreadable, match="60000×60000 is over the limit"):
        decode(str(tmp_path / "vast.png"), (8, 8))


def png_on_white(path):
    """A PNG without interlacing, read from the specification and without Pillow."""
    content, chunks, at = path.read_bytes(), {}, 8
    while at < len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        chunks[kind], at = chunks.get(kind, b"") + content[at + 8 : at + 8 + length], at + 12 + length
    width, height, bits, colour = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    channels = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]
    lines = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, -1).tolist()
    step = max(1, channels * bits // 8)
    rows = [[0] * (step + len(lines[0]) - 1)]
    for method, *line in lines:
        row = [0] * step
        for n, byte in enumerate(line):
            left, up, corner = row[n], rows[-1][n + step], rows[-1][n]
            paeth = min((left, up, corner), key=lambda near: abs(left + up - corner - near))
            row.append((byte + (0, left, up, (left + up) // 2, paeth)[method]) % 256)
        rows.append(row)
    unpacked = np.unpackbits(np.array(rows, np.uint8)[1:, step:], axis=1).reshape(height, width, channels, bits)
    values = unpacked @ 2 ** np.arange(bits)[::-1]
    if colour == 3:
        palette = np.reshape(list(chunks[b"PLTE"]), (-1, 3))
        alphas = list(chunks.get(b"tRNS", b"").ljust(len(palette), b"\xff"))
        values, bits = np.column_stack([palette, alphas])[values[..., 0]], 8
    values = values / (2**bits - 1)
    ink, alpha = (values[..., :-1], values[..., -1:]) if colour >= 3 else (values, 1)
    return 255 * (ink * alpha + 1 - alpha)


def test_every_real_odd_image_decodes_to_what_a_viewer_shows(real_data):
    folder = real_data / "odd_images"
    pngs, jpegs = sorted(folder.rglob("*.png")), sorted(folder.rglob("*.jpeg"))
    assert (len(pngs), len(jpegs)) == (19, 3)
    for path in pngs:
        assert np.abs(decode(str(path), shown_size(str(path))) - png_on_white(path)).max() < 2, path
    for path in jpegs:
        expected = png_on_white(path.with_name(path.stem.removesuffix(".progressive") + ".png"))
        assert np.abs(decode(str(path), expected.shape[:2]) - expected).mean() < 4, path
    upright, turned = (decode(str(folder / "exif" / f"Landscape_{n}.jpg"), (60, 90)).astype(int) for n in (1, 6))
    assert np.abs(upright - turned).mean() < 3
