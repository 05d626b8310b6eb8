"""What is predicted. Losses come from the task, so a method that needs no class labels serves every task."""

from sdg.core.tasks.classification import Classification
from sdg.core.tasks.depth import Depth
from sdg.core.tasks.task import Task

TASKS: dict[str, Task] = {"classification": Classification(), "depth": Depth()}
