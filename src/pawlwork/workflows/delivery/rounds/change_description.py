"""Records how the editor describes its change: by the tool `describe_change`, or else in its last message."""

from functools import partial

from pawlwork.agent.role import AgentResult
from pawlwork.agent.tools import Tool
from pawlwork.editor.outside.presets import preset_for
from pawlwork.errors import ToolError
from pawlwork.workflows.delivery.context.conventions import TeamConventions
from pawlwork.workflows.delivery.events import ChangeDescribed
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.message_check import try_description
from pawlwork.workflows.delivery.rounds.description_parser import parse_free_text, parse_labelled
from pawlwork.workflows.delivery.state import ChangeDescription, DescribedChange


def describe_change_tool(job: DeliveryJob) -> Tool[ChangeDescription]:
    tool = Tool("describe_change", "read", ChangeDescription, partial(_describe_change, job))
    return tool if TeamConventions(job).template else tool.without("sections", "checked")


async def _describe_change(job: DeliveryJob, description: ChangeDescription) -> str:
    await _record(job, description, is_inferred=False)
    refusal = await try_description(job)
    if refusal:
        raise ToolError(f"The repository's commit-msg hook refuses that. Call describe_change again.\n{refusal}")
    title = TeamConventions(job).commit_style.adapt(description.title, "chore")
    if title != description.title.strip():
        return f"Noted. To fit the repository's style, the title becomes: {title}"
    return "Noted."


async def record_written_description(job: DeliveryJob, result: AgentResult) -> None:
    """An editor that did not call the tool is taken at its last message."""
    state = job.state
    earlier = state.change
    builtin = job.builtin_agent("editor")
    is_described = earlier and earlier.round == state.round.number
    if is_described or result.fault or result.submitted or (builtin and not builtin.uses_tools):
        return
    template = TeamConventions(job).template
    may_be_a_log = _is_a_command(job)
    labelled = parse_labelled(result.text, template.headings if template else [], may_be_a_log)
    if labelled:
        await _record(job, labelled, is_inferred=False)
        return
    if may_be_a_log:
        return

    inferred = parse_free_text(result.text)
    caveats = list(dict.fromkeys([*(earlier.caveats if earlier else []), *inferred.caveats]))
    # A later message in no set form tends to be about its round alone, and says less than what there is.
    keeps_earlier = earlier and (not earlier.is_inferred or state.reviews or state.deliveries or not inferred.summary)
    if earlier and keeps_earlier:
        if caveats != earlier.caveats:
            await job.run.record(ChangeDescribed(change=earlier.model_copy(update={"caveats": caveats[-50:]})))
    elif inferred.summary or caveats:
        await _record(job, inferred.model_copy(update={"caveats": caveats[-50:]}), is_inferred=True)


def _is_a_command(job: DeliveryJob) -> bool:
    """Nothing in a command's output tells where its log ends and its last message starts."""
    preset = preset_for(job.settings)
    return preset is not None and preset.protocol == "command"


async def _record(job: DeliveryJob, description: ChangeDescription, is_inferred: bool) -> None:
    values = description.model_dump()
    values["caveats"] = [job.mask(caveat) for caveat in description.caveats if caveat.strip()]
    values["title"] = job.mask(description.title)
    values["summary"] = job.mask(description.summary)
    values["sections"] = {heading: job.mask(text) for heading, text in description.sections.items()}
    change = DescribedChange(**values, round=job.state.round.number, is_inferred=is_inferred)
    await job.run.record(ChangeDescribed(change=change))
