"""Every stage through the command line, on the built-in digits."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.gpu_check.record import Failed, Record, python
from benchmarks.pictures import write_copies
from benchmarks.processes import options
from sdg.artifacts.artifact import Artifact
from sdg.artifacts.kinds import LOG
from sdg.artifacts.store import Store
from sdg.errors import Paused
from sdg.stages.report.run_files import read_log

# cuDNN picks its algorithms by timing them, and some add in no fixed order, so two runs agree only roughly.
# On a CPU, bf16 in place of fp32 moves these losses by up to 0.8% and the scores by 0.2 points. Another seed moves
# them by at least 2.8% and 2.9 points.
LOSS_TOLERANCE = 0.025  # as a share of the losses
ACCURACY_TOLERANCE = 2.0  # points

METHODS = {
    "erm": ["--source", "chalk"],
    # A named cut, since rounding may tip a search between two that tie.
    "stydesty": ["--source", "chalk", "--cut", "pool1", *options(head_steps=2)],
    "cyclemix": ["--source", "chalk,collage"],
}


@dataclass(frozen=True)
class Stages:
    """One pass over the stages, under a root of its own."""

    name: str
    root: Path
    device: str
    graphs: bool

    def check_all(self, record: Record) -> None:
        sources, gan = ("--source", "chalk,collage"), options(width=8, blocks=2, pool=8)
        self.check(record, "prepare-data", "demo")
        self.check(record, "nas-search", "--backbone", "lenet", "--source", "chalk", *self._budget)
        self.check(record, "train-cyclegan", *sources, *gan, *self._budget)
        for method in METHODS:
            record.check(f"{self.name}: train {method}", self.train, method)
            record.check(f"{self.name}: evaluate {method}", self.use, "evaluate", method)
        record.check(f"{self.name}: predict", self.predict)
        self.check(record, "report", "--output", self.root / "report.html")

    def check_shipping(self, record: Record) -> None:
        """These replay no graphs, so one pass is enough."""
        record.check(f"{self.name}: invert-features", self.use, "invert-features", "stydesty")
        if find_spec("onnxscript"):
            record.check(f"{self.name}: export", self.use, "export", "stydesty")

    def check_resume(self, record: Record) -> None:
        self.check(record, "prepare-data", "demo")
        record.check(
            f"{self.name}: pause", lambda: self.train("stydesty", "--max-minutes", 0, status=Paused.exit_status)
        )
        record.check(f"{self.name}: resume", self.resume)

    def check(self, record: Record, command: str, *arguments: object) -> None:
        record.check(f"{self.name}: {command}", self.sdg, command, *arguments)

    def sdg(self, command: str, *arguments: object, status: int = 0) -> str:
        device = () if command in ("prepare-data", "report", "export") else ("--device", self.device)
        words = ("-m", "sdg", command, *arguments, *device, "--root", self.root)
        return python(*words, status=status, SDG_GRAPHS=str(int(self.graphs)))

    def train(self, method: str, *more: object, status: int = 0) -> str:
        arguments = ("--method", method, "--backbone", "lenet", *METHODS[method], *self._budget, *more)
        return self.sdg("train", *arguments, status=status)

    def resume(self) -> str:
        output = self.train("stydesty")
        if "resuming at step" not in output:
            raise Failed(f"{output}\nThe run did not go on from its checkpoint.")
        return output

    def use(self, command: str, method: str, *arguments: object) -> str:
        return self.sdg(command, self.made("train", method).folder, *arguments)

    def predict(self) -> str:
        return self.use("predict", "stydesty", write_copies(self.root / "images", 3, (64, 48)))

    def made(self, kind: str, method: str) -> Artifact:
        for artifact in Store(self.root).finished(kind):
            if artifact.folder.parent.name == method:
                return artifact
        raise Failed(f"'{self.name}' made no {kind} artifact for {method}. See the failure before this one.")

    @property
    def _budget(self) -> tuple[object, ...]:
        """On a GPU, most steps come after the capture."""
        return ("--steps", 30, "--batch-size", 32) if self.device == "cuda" else ("--steps", 4, "--batch-size", 8)


def compare_losses(first: Stages, second: Stages, kind: str, method: str) -> str:
    gap = loss_gap(*(read_log(stages.made(kind, method).file(LOG)) for stages in (first, second)))
    return _within(
        gap, LOSS_TOLERANCE, f"Step by step, the losses differ by {gap:.2%}; the limit is {LOSS_TOLERANCE:.1%}."
    )


def compare_scores(first: Stages, second: Stages, method: str) -> str:
    ours, theirs = (_mean_accuracy(stages.made("evaluate", method)) for stages in (first, second))
    finding = (
        f"The mean accuracies are {ours:.2f} and {theirs:.2f}; the limit is {ACCURACY_TOLERANCE:.0f} points apart."
    )
    return _within(abs(ours - theirs), ACCURACY_TOLERANCE, finding)


def loss_gap(first: list[dict[str, float]], second: list[dict[str, float]]) -> float:
    """The summed differences of every loss term at every step, as a share of the terms' summed sizes."""
    if [row.keys() for row in first] != [row.keys() for row in second]:
        raise Failed("The logs hold different steps or terms.")
    pairs = [
        (ours[name], theirs[name])
        for ours, theirs in zip(first, second, strict=True)
        for name in ours
        if name != "step" and not name.startswith("validation/")
    ]
    return sum(abs(ours - theirs) for ours, theirs in pairs) / sum(abs(ours) for ours, _ in pairs)


def _mean_accuracy(evaluation: Artifact) -> float:
    values = [score["value"] for score in evaluation.summary["scores"] if score["metric"] == "accuracy"]
    return sum(values) / len(values)


def _within(gap: float, tolerance: float, finding: str) -> str:
    if not gap <= tolerance:  # a NaN fails too
        raise Failed(finding)
    return finding
