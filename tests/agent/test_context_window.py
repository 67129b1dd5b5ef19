from hypothesis import given
from hypothesis import strategies as st

from pawlwork.agent.context_window import Compaction, compact_to_fit, visible_turns
from pawlwork.models.messages import ModelReply, ModelTurn, ToolCall, ToolResult


def turn(number, argument_size, result_size):
    call = ToolCall.from_arguments("write_file", {"content": "x" * argument_size}).model_copy(
        update={"id": str(number)}
    )
    return ModelTurn(ModelReply(parts=[call]), [ToolResult(call_id=call.id, text="字" * result_size)])


@given(st.lists(st.tuples(st.integers(0, 9000), st.integers(0, 9000)), max_size=30), st.integers(500, 20_000))
def test_m6_any_history_fits_and_every_call_keeps_its_result(sizes, room):
    turns, compaction = [], Compaction()
    for number, size in enumerate(sizes):
        turns.append(turn(number, *size))
        compaction = compact_to_fit(turns, compaction, room)
        visible = visible_turns(turns, compaction, room)
        assert sum(shown.tokens for shown in visible) <= room
        assert visible[-1].results[0].call_id == str(number)
        assert all(shown.reply.calls[0].id == shown.results[0].call_id for shown in visible)
