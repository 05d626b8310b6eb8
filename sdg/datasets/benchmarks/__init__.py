"""The data sets that sdg knows by name."""

from sdg.datasets.benchmarks.benchmark import Benchmark
from sdg.datasets.benchmarks.cifar10c import CIFAR10C
from sdg.datasets.benchmarks.demo import DEMO
from sdg.datasets.benchmarks.digits import DIGITS
from sdg.datasets.benchmarks.domainnet import DOMAINNET
from sdg.datasets.benchmarks.kitti import KITTI
from sdg.datasets.benchmarks.pacs import PACS

BENCHMARKS: dict[str, Benchmark] = {
    "demo": DEMO,
    "pacs": PACS,
    "digits": DIGITS,
    "cifar10c": CIFAR10C,
    "domainnet": DOMAINNET,
    "kitti": KITTI,
}
