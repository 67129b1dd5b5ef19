"""The state of a delivery run, which its events build up. Start at `delivery_state.py`.

Each other module holds one group of fields, with the values in them and the properties derived from them.
`DeliveryState` inherits from all the groups, so the stored JSON is flat. Field names are a stored format.
"""

from pawlwork.workflows.delivery.state.change import ChangeDescription, DescribedChange
from pawlwork.workflows.delivery.state.delivery_state import DeliveryState
from pawlwork.workflows.delivery.state.deploy import Deployment, LiveCommandResult
from pawlwork.workflows.delivery.state.plan import Criterion, Plan, PlanVersion, Question
from pawlwork.workflows.delivery.state.publish import ALL_SKIPPED, CiReport, DeliveryRecord, RepairRequest, RepairSource
from pawlwork.workflows.delivery.state.ratchet import Score
from pawlwork.workflows.delivery.state.review import Review, ReviewIssue, ReviewRecord, TickReview
from pawlwork.workflows.delivery.state.rounds import Round, WorkSnapshot
from pawlwork.workflows.delivery.state.setup import RepositoryOrigin
from pawlwork.workflows.delivery.state.steering import ChangeRequest, CheckoutApplication, Decision

__all__ = [
    "ALL_SKIPPED",
    "ChangeDescription",
    "ChangeRequest",
    "CheckoutApplication",
    "CiReport",
    "Criterion",
    "Decision",
    "DeliveryRecord",
    "DeliveryState",
    "Deployment",
    "DescribedChange",
    "LiveCommandResult",
    "Plan",
    "PlanVersion",
    "Question",
    "RepairRequest",
    "RepairSource",
    "RepositoryOrigin",
    "Review",
    "ReviewIssue",
    "ReviewRecord",
    "Round",
    "Score",
    "TickReview",
    "WorkSnapshot",
]
