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
ALL_IMAGES = {
    "clipart": 48_129,
    "infograph": 51_605,
    "painting": 72_266,
    "quickdraw": 172_500,
    "real": 172_947,
    "sketch": 69_128,
}
LIST_FOLDERS = ("splits", "txt")  # where Dassl and the makers keep the lists
_SERVER = "http://csr.bu.edu/ftp/visda/2019/multi-source"
# Its makers publish no checksums. These are the ones that Mila's copy and public loaders agree on.
DOWNLOADS = {
    f"{_SERVER}/domainnet/txt/clipart_test.txt": "f5ddbcfd657a3acf9d0f7da10db22565",
    f"{_SERVER}/domainnet/txt/clipart_train.txt": "b4349693a7f9c05c53955725c47ed6cb",
    f"{_SERVER}/domainnet/txt/infograph_test.txt": "779626b50869edffe8ea6941c3755c71",
    f"{_SERVER}/domainnet/txt/infograph_train.txt": "379b50054f4ac2018dca4f89421b92d9",
    f"{_SERVER}/domainnet/txt/painting_test.txt": "232b35dc53f26d414686ae579e38d9b5",
    f"{_SERVER}/domainnet/txt/painting_train.txt": "7db0e7ca73ad9982f6e1f7f3ef372c0a",
    f"{_SERVER}/domainnet/txt/quickdraw_test.txt": "c1a828fdfe216fb109f1c0083a252c6f",
    f"{_SERVER}/domainnet/txt/quickdraw_train.txt": "b732ced3939ac8efdd8c0a889dca56cc",
    f"{_SERVER}/domainnet/txt/real_test.txt": "6098816791c3ebed543c71ffa11b9054",
    f"{_SERVER}/domainnet/txt/real_train.txt": "8ebf02c2075fadd564705f0dc7cd6291",
    f"{_SERVER}/domainnet/txt/sketch_test.txt": "d8a222e4672cfd585298aa14d02ea441",
    f"{_SERVER}/domainnet/txt/sketch_train.txt": "1233bd18aa9a8a200bf4cecf1c34ef3e",
    f"{_SERVER}/groundtruth/clipart.zip": "cd0d8f2d77a4e181449b78ed62bccf1e",
    f"{_SERVER}/infograph.zip": "720380b86f9e6ab4805bb38b6bd135f8",
    f"{_SERVER}/groundtruth/painting.zip": "1ae32cdb4f98fe7ab5eb0a351768abfd",
    f"{_SERVER}/quickdraw.zip": "bdc1b6f09f277da1a263389efe0c7a66",
    f"{_SERVER}/real.zip": "dcc47055e8935767784b7162e7c7cca6",
    f"{_SERVER}/sketch.zip": "658d8009644040ff7ce30bb2e820850f",
}


def _read(request: Request) -> list[Sample]:
    path = request.path or download_all("domainnet", DOWNLOADS)
    samples = []
    # Each domain may be a folder or the archive that it ships as.
    for domain in () if request.settings.folders else TEST_IMAGES:
        if (path / domain).is_dir():
            samples += read_files(path / domain, request.scratch)
        elif (path / f"{domain}.zip").is_file():
            samples += read_files(path / f"{domain}.zip", request.scratch / domain)
    if not samples:
        samples = read_files(path, request.scratch, settings=request.settings)
    folder = path if path.is_dir() else path.parent
    lists = lists_in(folder) or next(filter(None, (lists_in(folder / name) for name in LIST_FOLDERS)), [])
    return apply_lists(samples, lists) if lists else samples


DOMAINNET = Benchmark(
    "345 classes in six styles; 586,575 images",
    _read,
    size=(224, 224),
    counts=TEST_IMAGES,
    totals=ALL_IMAGES,
    folders=("domain_net", "domainnet"),
)
