"""Every workflow that the engine can drive. Whoever imports this can read any run's events."""

from typing import Any

from pawlwork.runs.workflow import Workflow
from pawlwork.workflows.delivery.phases import GOAL, PLANNED
from pawlwork.workflows.sdk.phases import SDK_WORKFLOWS
from pawlwork.workflows.support import events as _support_events  # noqa: F401

WORKFLOWS: tuple[Workflow[Any, Any], ...] = (PLANNED, GOAL, *SDK_WORKFLOWS)
