"""A method's look at the source images before it trains, and the run that follows from it."""

from dataclasses import asdict
from functools import partial

import torch

from sdg.artifacts.draft import Draft
from sdg.artifacts.kinds import SURVEY
from sdg.core.data.sources import Sources
from sdg.core.engine.loop import Engine
from sdg.core.findings import Findings
from sdg.core.method import Method, MethodSettings
from sdg.core.modes import eval_mode
from sdg.jobs.plan import Plan
from sdg.jobs.text_reader import read_texts
from sdg.models.file import read_state, write_state


def surveyed(
    plan: Plan[MethodSettings], draft: Draft, sources: Sources
) -> tuple[Plan[MethodSettings], Engine, Findings | None]:
    engine = plan.engine(draft, sources)
    if findings := _findings(plan, engine, draft):
        plan = plan.with_settings(**findings.settings)
        engine = plan.engine(draft, sources)
        engine.learner.get_parameter("network.head.weight").detach().copy_(findings.head)
    return plan, engine, findings


def _findings(plan: Plan[MethodSettings], engine: Engine, draft: Draft) -> Findings | None:
    """They are kept in the run, so that it resumes with the same ones on any machine, and in every process."""
    if (file := draft.folder / SURVEY).exists():
        tensors, values = read_state(file)
        return Findings(head=tensors["head"], **values)
    assert isinstance(engine.learner, Method)
    engine.reseed("survey")
    with eval_mode(engine.learner), torch.no_grad():
        findings = engine.learner.survey(partial(read_texts, plan.data.workspace, engine.device))
    if findings:
        values = asdict(findings)
        write_state(file, {"head": values.pop("head")}, values)
    return findings
