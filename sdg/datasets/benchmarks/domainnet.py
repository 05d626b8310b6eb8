"""DomainNet (Peng et al. 2019), in its cleaned version, with the official training and test lists."""

from sdg.datasets.benchmarks.benchmark import Benchmark, Request
from sdg.datasets.download import download_all
from sdg.datasets.formats.files import read_files
from sdg.datasets.formats.lists import apply_lists, lists_in
from sdg.datasets.sample import Sample

TEST_IMAGES = {
    "clipart": 14_604,
    "infograph": 15_582,
    "painting": 21_850,
    "quickdraw": 51_750,
    "real": 52_041,
    "sketch": 20_916,
}
_SERVER = "http://csr.bu.edu/ftp/visda/2019/multi-source"
_CLEANED = {"clipart": "groundtruth/", "painting": "groundtruth/"}
DOWNLOADS = dict.fromkeys(
    [
        *(f"{_SERVER}/domainnet/txt/{domain}_{split}.txt" for domain in TEST_IMAGES for split in ("train", "test")),
        *(f"{_SERVER}/{_CLEANED.get(domain, '')}{domain}.zip" for domain in TEST_IMAGES),
    ]
)


def _read(request: Request) -> list[Sample]:
    path = request.path or download_all("domainnet", DOWNLOADS)
    samples = []
    # Each domain may be a folder or the archive that it ships as.
    for domain in TEST_IMAGES:
        if (path / domain).is_dir():
            samples += read_files(path / domain, request.scratch)
        elif (path / f"{domain}.zip").is_file():
            samples += read_files(path / f"{domain}.zip", request.scratch / domain)
    if not samples:
        samples = read_files(path, request.scratch)
    lists = lists_in(path if path.is_dir() else path.parent)
    return apply_lists(samples, lists) if lists else samples


DOMAINNET = Benchmark("345 classes in six styles; 586,575 images", _read, size=(224, 224), counts=TEST_IMAGES)
