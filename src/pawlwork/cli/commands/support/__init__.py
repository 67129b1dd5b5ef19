"""`pawl support`: the commands of the support agent. Read `ask.py` and `serve.py` first."""

from pawlwork.cli.command import CommandGroup, Section
from pawlwork.extras import require_knowledge_extra

COMMAND = CommandGroup(
    name="support",
    summary="answer customers' questions from the knowledge base",
    section=Section.OTHER_WORKFLOWS,
    position=4,
    requires=require_knowledge_extra,
)
