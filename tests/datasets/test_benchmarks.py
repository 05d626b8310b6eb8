"""The readers of the named benchmarks, on small files in their real formats."""

import bz2
import gzip
import hashlib
import os
import pickle
import shutil
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from sdg.datasets.benchmarks import cifar10c, digits, domainnet
from sdg.datasets.prepared import Dataset, Split, rows_in
from sdg.errors import UserError
from sdg.stages.prepare_data.command import prepare_data
from tests.support import write_images

DIGITS = np.arange(10)


def prepare(workspace, name, path, **values):
    return Dataset.of(prepare_data(workspace, name, path, values))


def contents(dataset, domain):
    pixels = np.concatenate([shard["images"] for shard in dataset.shards(domain)])
    return pixels, [dataset.classes[label] for label in dataset.index(domain)["labels"]]


def tiles(values, side, channels=()):
    """The top half of each image has its value, so a wrong label or a swapped axis shows."""
    pixels = np.zeros((len(values), side, side, *channels), np.uint8)
    pixels[:, : side // 2] = np.reshape(values, (-1, 1, 1, *[1] * len(channels)))
    return pixels


def write_idx(path, array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    path.write_bytes(gzip.compress(header + array.astype(np.uint8).tobytes()))


@pytest.fixture
def digit_files(tmp_path):
    (folder := tmp_path / "digits").mkdir()
    for part, labels in (("train", np.tile(DIGITS, 4)), ("t10k", DIGITS)):
        write_idx(folder / f"{part}-images-idx3-ubyte.gz", tiles(20 * labels + 20, 28))
        write_idx(folder / f"{part}-labels-idx1-ubyte.gz", labels)
    colour = tiles(20 * DIGITS + 20, 32, [3])
    savemat(folder / "test_32x32.mat", {"X": colour.transpose(1, 2, 3, 0), "y": np.where(DIGITS, DIGITS, 10)[:, None]})
    savemat(folder / "synth_test_32x32.mat", {"X": colour.transpose(1, 2, 3, 0), "y": DIGITS[:, None].astype(float)})
    lines = [
        f"{digit + 1} " + " ".join(f"{n}:{value / 127.5 - 1:.6f}" for n, value in enumerate(tile.ravel(), 1))
        for digit, tile in enumerate(tiles(20 * DIGITS + 20, 16))
    ]
    (folder / "usps.t.bz2").write_bytes(bz2.compress("\n".join(lines).encode()))
    (folder / "mnist_m_test").mkdir()
    for digit, tile in enumerate(colour):
        Image.fromarray(tile).save(folder / "mnist_m_test" / f"{9 - digit:08}.png")
    (folder / "mnist_m_test_labels.txt").write_text("".join(f"{9 - digit:08}.png {digit}\n" for digit in DIGITS))
    return folder


def test_each_digit_format_gives_upright_pictures_under_their_labels(workspace, digit_files):
    dataset = prepare(workspace, "digits", digit_files)
    assert list(dataset.domains) == ["mnist", "mnist_m", "svhn", "syn", "usps"]
    assert dataset.defaults == {"flip": False}
    for domain in dataset.domains:
        pixels, labels = contents(dataset, domain)
        assert pixels[:, 2, 29, 0].tolist() == [20 * int(label) + 20 for label in labels]
        assert not pixels[:, 29, 2].any()
    assert "svhn has 10 images, not 26,032" in dataset.irregularities
    assert not any("syn" in line for line in dataset.irregularities)


def test_mnist_trains_on_its_first_images_and_holds_out_the_next(workspace, digit_files, monkeypatch):
    monkeypatch.setattr(digits, "MNIST_TRAIN", 20)
    monkeypatch.setattr(digits, "MNIST_VALIDATION", 5)
    dataset = prepare(workspace, "digits", digit_files)
    names, splits = dataset.file_names("mnist"), dataset.index("mnist")["splits"]
    numbers = [sorted(int(names[row][-6:]) for row in rows_in(splits, split)) for split in Split]
    assert numbers == [list(range(20)), list(range(20, 25)), list(range(10))]


@pytest.mark.parametrize("name", ["t10k-labels-idx1-ubyte.gz", "test_32x32.mat", "usps.t.bz2"])
def test_a_digit_file_cut_short_is_named(workspace, digit_files, name):
    (digit_files / name).write_bytes((digit_files / name).read_bytes()[:-20])
    with pytest.raises(UserError, match=f"{name} is not a whole"):
        prepare(workspace, "digits", digit_files)


def test_real_digits_have_their_official_counts(workspace, real_data):
    dataset = prepare(workspace, "digits", real_data / "digits")
    assert (dataset.domains["mnist"].train, dataset.domains["mnist"].validation) == (10_000, 2_000)
    assert dataset.irregularities == ["svhn is absent", "syn is absent"]
    labels = dataset.index("usps")["labels"]
    assert np.bincount(labels).tolist() == [359, 264, 198, 166, 200, 160, 170, 147, 166, 177]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Point a reader's downloads at a server on this machine, which holds a folder's files."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("sdg.datasets.download.RETRIES", 0)
    (served := tmp_path / "served").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def point(module, folder):
            local = {}
            for url, checksum in module.DOWNLOADS.items():
                file = served / shutil.copy(folder / url.rpartition("/")[2], served)
                digest = checksum and hashlib.md5(file.read_bytes()).hexdigest()
                local[f"http://127.0.0.1:{server.server_port}/{file.name}"] = digest
            monkeypatch.setattr(module, "DOWNLOADS", local)
            return served

        yield point
        server.shutdown()


def test_digits_download_once_and_are_checked(workspace, digit_files, serve):
    served = serve(digits, digit_files)
    (served / "test_32x32.mat").unlink()
    with pytest.raises(UserError, match=r"Cannot download.*test_32x32.mat.*404.*--from"):
        prepare(workspace, "digits", None)
    (served / "test_32x32.mat").write_text("something else")
    with pytest.raises(UserError, match="MD5"):
        prepare(workspace, "digits", None)
    shutil.copy(digit_files / "test_32x32.mat", served)
    assert list(prepare(workspace, "digits", None).domains) == ["mnist", "svhn", "usps"]
    shutil.rmtree(served)
    assert "mnist_m is absent" in prepare(workspace, "digits", None).irregularities


def test_download_addresses_and_checksums_are_torchvisions():
    from torchvision.datasets import CIFAR10, MNIST, SVHN, USPS

    known = {MNIST.mirrors[0] + name: checksum for name, checksum in MNIST.resources}
    known |= {url: checksum for url, _, checksum in (SVHN.split_list["test"], USPS.split_list["test"])}
    assert known == digits.DOWNLOADS
    assert cifar10c.DOWNLOADS[CIFAR10.url] == CIFAR10.tgz_md5


def python2_batch(pixels, labels):
    """What Python 2 wrote for {"data": array, "labels": list}: its strings are bytes, under other opcodes."""

    def text(content):
        return b"T" + struct.pack("<I", len(content)) + content

    data = pixels.transpose(0, 3, 1, 2).tobytes()
    dtype = (
        b"cnumpy\ndtype\n"
        + text(b"u1")
        + b"K\x00K\x01\x87R(K\x03"
        + text(b"|")
        + b"NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    )
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85" + text(b"b") + b"\x87R"
    array += b"(K\x01K" + bytes([len(pixels)]) + b"M\x00\x0c\x86" + dtype + b"\x89" + text(data) + b"tb"
    listed = b"](" + b"".join(b"K" + bytes([label]) for label in labels) + b"e"
    return b"\x80\x02}(" + text(b"data") + array + text(b"labels") + listed + b"u."


@pytest.fixture
def cifar_files(tmp_path):
    """An image's value is 20 times its class number, plus its severity."""
    clean, corrupted = tmp_path / "cifar" / "cifar-10-batches-py", tmp_path / "cifar" / "CIFAR-10-C"
    clean.mkdir(parents=True), corrupted.mkdir()
    for name in cifar10c.BATCHES:
        (clean / name).write_bytes(python2_batch(tiles(20 * DIGITS, 32, [3]), DIGITS))
    np.save(corrupted / "labels.npy", np.tile(DIGITS, 5).astype(np.uint8))
    values = np.tile(20 * DIGITS, 5) + np.repeat([1, 2, 3, 4, 5], 10)
    for name in ("gaussian_noise", "shot_noise", "fog", "spatter"):
        np.save(corrupted / f"{name}.npy", tiles(values, 32, [3]))
    return tmp_path / "cifar"


def test_cifar10c_has_a_domain_per_category_and_severity(workspace, cifar_files):
    dataset = prepare(workspace, "cifar10c", cifar_files)
    scored = {f"{kind}-{n}": count for kind, count in (("noise", 20), ("weather", 10)) for n in range(1, 6)}
    assert {name: domain.scored for name, domain in dataset.domains.items()} == {"clean": 10, **scored}
    assert "blur-1 is absent" in dataset.irregularities
    assert dataset.defaults == {"shift": 0.125}
    for domain, severity in (("clean", 0), ("noise-1", 1), ("weather-4", 4)):
        pixels, labels = contents(dataset, domain)
        assert pixels[:, 2, 29].tolist() == [[20 * cifar10c.CLASSES.index(label) + severity] * 3 for label in labels]
        assert not pixels[:, 29, 2].any()


def test_cifar10c_is_the_same_downloaded_and_with_its_archives_left_beside_it(workspace, cifar_files, serve):
    expected = prepare(workspace, "cifar10c", cifar_files).artifact.id
    shutil.make_archive(cifar_files / "cifar-10-python", "gztar", cifar_files, "cifar-10-batches-py")
    shutil.make_archive(cifar_files / "CIFAR-10-C", "tar", cifar_files, "CIFAR-10-C")
    serve(cifar10c, cifar_files)
    assert {prepare(workspace, "cifar10c", path).artifact.id for path in (None, cifar_files)} == {expected}


def test_a_cifar_batch_cannot_run_code(workspace, cifar_files, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (cifar_files / "cifar-10-batches-py" / "test_batch").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(UserError, match="test_batch is not a whole"):
        prepare(workspace, "cifar10c", cifar_files)
    assert not (tmp_path / "ran").exists()


def test_domainnet_follows_its_lists_as_folders_or_as_downloaded(workspace, tmp_path, serve):
    classes = ("The_Eiffel_Tower", "axe", "t-shirt")
    root = write_images(tmp_path / "domainnet", domainnet.TEST_IMAGES, classes, count=4)
    for domain in domainnet.TEST_IMAGES:
        for split, numbers in (("train", (0, 1, 2)), ("test", (3,))):
            kept = classes[:2] if (domain, split) == ("painting", "train") else classes
            lines = [f"{domain}/{name}/{n}.png {label}\n" for label, name in enumerate(kept) for n in numbers]
            (root / f"{domain}_{split}.txt").write_text("".join(lines))
        shutil.make_archive(root / domain, "zip", root, domain)
    dataset = prepare(workspace, "domainnet", root, size=24)
    counts = {name: (domain.train, domain.validation, domain.scored) for name, domain in dataset.domains.items()}
    assert counts == dict.fromkeys(domainnet.TEST_IMAGES, (6, 3, 3)) | {"painting": (4, 2, 3)}
    serve(domainnet, root)
    assert prepare(workspace, "domainnet", None, size=24).artifact.id == dataset.artifact.id
    (root / "splits").mkdir()
    for file in list(root.glob("*.txt")):
        file.rename(root / "splits" / file.name)
    assert prepare(workspace, "domainnet", root, size=24).artifact.id == dataset.artifact.id
