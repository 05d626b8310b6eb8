"""What each job asks Slurm for."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

from sdg.errors import UserError
from sdg.settings import Added, Settings

# Slurm looks at time limits twice a minute, so its warning can come that much sooner or later.
WARNING_SECONDS = 120


class SlurmSettings(Settings):
    partition: str | None = None
    """The partition, or several joined by commas."""
    minutes: int = Field(240, ge=5)
    """The time limit, at least 5. A job that needs longer saves, and goes back in the queue."""
    gpus: int = Field(1, ge=0, le=1)
    """1, or 0 to run on the CPU."""
    gpu_type: str | None = Field(None, pattern=r"^[\w.-]+$")
    """The kind of GPU, as the cluster names it."""
    cpus: int = Field(4, ge=1)
    """Cores, and so threads."""
    memory_gb: int | None = Field(None, ge=1)
    """Main memory."""
    memory_per_cpu_gb: Added[int | None] = Field(None, ge=1)
    """Main memory for each core, where a cluster wants that instead."""
    account: str | None = None
    """The account to charge."""
    qos: str | None = None
    """The quality of service."""
    constraint: str | None = None
    """Features that a node must have."""
    parallel: int = Field(64, ge=1)
    """The most jobs of one array that run at a time."""
    requeues: int = Field(50, ge=0)
    """How often a job may go back in the queue before it counts as failed."""

    @model_validator(mode="after")
    def _check_memory(self) -> Self:
        if self.memory_gb and self.memory_per_cpu_gb:
            raise ValueError("Give either slurm.memory_gb or slurm.memory_per_cpu_gb, not both.")
        return self

    @classmethod
    def of(cls, values: Mapping[str, Any], device: str | None) -> Self:
        settings = cls.parse(values, {"gpus": 0} if device == "cpu" else {})
        if device not in (None, "auto", settings.device):
            raise UserError(f"--device {device} does not go with slurm.gpus={settings.gpus}. Leave out --device.")
        return settings

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def parameters(self) -> dict[str, Any]:
        """As submitit's `SlurmExecutor` names them."""
        return {
            **{name: getattr(self, name) for name in ("partition", "account", "qos", "constraint")},
            "time": self.minutes,
            "gres": ":".join(filter(None, ["gpu", self.gpu_type, "1"])) if self.gpus else None,
            "cpus_per_task": self.cpus,
            "srun_args": [f"--cpus-per-task={self.cpus}"],  # some versions of srun do not inherit it
            "setup": [f"export OMP_NUM_THREADS={self.cpus} MKL_NUM_THREADS={self.cpus}"],
            "mem": self.memory_gb and f"{self.memory_gb}G",
            "mem_per_cpu": self.memory_per_cpu_gb and f"{self.memory_per_cpu_gb}G",
            "array_parallelism": self.parallel,
            "signal_delay_s": WARNING_SECONDS,
            "additional_parameters": {"requeue": True, "ntasks": 1},  # some clusters refuse a job without it
            "stderr_to_stdout": True,
            "wckey": None,
        }
