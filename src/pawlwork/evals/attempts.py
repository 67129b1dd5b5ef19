"""The result of one attempt at one case, and the conditions under which attempts are made."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import Field

from pawlwork.config.loader import SettingValues, load_settings
from pawlwork.config.settings import Settings
from pawlwork.engine.state import FrozenModel, RunState
from pawlwork.evals.suites import Suite
from pawlwork.workflows.skills import accepted_skill_folders

FailureCause = Literal[
    "not retrieved",
    "not read",
    "wrong answer",
    "stalled",
    "out of budget",
    "needed a person",
    "unavailable",
    "broken case",
]
# These say nothing about the agent, so they count in no metric.
UNSCORED: tuple[FailureCause, ...] = ("unavailable", "broken case")

_CAUSES_BY_REASON: dict[str | None, FailureCause] = {
    "max_tokens": "out of budget",
    "max_cost": "out of budget",
    "max_runtime": "out of budget",
    "stalled": "stalled",
    "gave_up": "stalled",
    "no_plan": "stalled",
    "unavailable": "unavailable",
    "environment": "unavailable",
    "stop_requested": "unavailable",
    "interrupted": "unavailable",
}


class EvalAttempt(FrozenModel):
    passed: bool = False
    cause: FailureCause | None = None
    detail: str = ""
    run: str | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    judge: str | None = None  # The model whose opinion decided, if there was one.


def failure_cause(state: RunState) -> FailureCause | None:
    """Returns the cause if it follows from the reason for which the run ended."""
    return _CAUSES_BY_REASON.get(state.reason)


def usage_scores(state: RunState) -> dict[str, float]:
    scores = {"tokens": state.spent.tokens, "seconds": round(state.seconds, 2)}
    if state.spent.cost is not None:
        scores["cost"] = state.spent.cost
    return scores


@dataclass(frozen=True)
class EvalConditions:
    """Everything besides the cases that can affect a result."""

    flags: Mapping[str, object] = field(default_factory=dict)
    checkout: Path | None = None  # Its pawl.toml applies to cases that have no project of their own.
    with_loop: bool = True
    judge_model: str | None = None
    trial_skills: Path | None = None

    def settings(self, suite: Suite, checkout: Path | None, case_values: SettingValues | None = None) -> Settings:
        """Flags and environment variables come first, then the case, then the suite, and then the settings files."""
        values = dict(suite.settings)
        prompt_file = values.get("support_prompt_file")
        if isinstance(prompt_file, str):
            values["support_prompt_file"] = str(suite.resolve_path(prompt_file))
        skill_folders = values.get("skills")
        if isinstance(skill_folders, list):
            values["skills"] = [str(suite.resolve_path(folder)) for folder in skill_folders]
        settings = load_settings(checkout, self.flags, overrides=values | (case_values or {}))

        # A case runs in a copy, which is a different project and would not find this one's accepted notes.
        skills = [str(folder) for folder in accepted_skill_folders(Path.cwd()) if folder.is_dir()]
        skills += settings.skills
        if self.trial_skills:
            skills.append(str(self.trial_skills))
        return settings.model_copy(update={"skills": skills})
