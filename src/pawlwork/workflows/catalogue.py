"""Every workflow that the engine can drive."""

from typing import Any

from pawlwork.runs.workflow import Workflow
from pawlwork.workflows.delivery.phases import GOAL, PLANNED
from pawlwork.workflows.sdk.phases import SDK_WORKFLOWS

WORKFLOWS: tuple[Workflow[Any, Any], ...] = (PLANNED, GOAL, *SDK_WORKFLOWS)
