"""One reader per data format. Each gives a list of samples and decodes nothing."""

from sdg.stages.sources.benchmark import Benchmark
from sdg.stages.sources.cifar10c import CIFAR10C
from sdg.stages.sources.demo import DEMO
from sdg.stages.sources.digits import DIGITS
from sdg.stages.sources.domainnet import DOMAINNET
from sdg.stages.sources.kitti import KITTI
from sdg.stages.sources.pacs import PACS

BENCHMARKS: dict[str, Benchmark] = {
    "demo": DEMO,
    "pacs": PACS,
    "digits": DIGITS,
    "cifar10c": CIFAR10C,
    "domainnet": DOMAINNET,
    "kitti": KITTI,
}
