"""`pawl kb`: the commands of the knowledge base. Read `add.py` and `search.py` first."""

from pawlwork.cli.command import CommandGroup, Section
from pawlwork.extras import require_knowledge_extra

COMMAND = CommandGroup(
    name="kb",
    summary="add documents to the knowledge base, search it, and ask it questions",
    section=Section.OTHER_WORKFLOWS,
    position=2,
    requires=require_knowledge_extra,
)
