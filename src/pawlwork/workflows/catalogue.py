"""Every workflow that the engine can drive. Whoever imports this can read any run's events."""

from typing import Any

from pawlwork.engine.workflow import Workflow
from pawlwork.workflows.delivery.phases import GOAL_WORKFLOW, RUN_WORKFLOW
from pawlwork.workflows.sdk.phases import SDK_WORKFLOWS
from pawlwork.workflows.support import events as _support_events  # noqa: F401

WORKFLOWS: tuple[Workflow[Any, Any], ...] = (RUN_WORKFLOW, GOAL_WORKFLOW, *SDK_WORKFLOWS)
