"""The engine and the journal, on small workflows that have nothing to do with delivery."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from pawlwork.engine.budget import affordable_reply_tokens
from pawlwork.engine.engine import Engine
from pawlwork.engine.events import BudgetCharged, LimitsChanged, NoteAdded, SignalReceived
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import Limits, RunState, Spend
from pawlwork.engine.storage.database import LeaseLost, is_journal_shared, lease_file
from pawlwork.engine.summaries import find_run, list_runs
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Launch, Next, Phase, Spawn, Wait, Workflow
from pawlwork.errors import PawlError
from pawlwork.home import state_folder


async def finish(run):
    return End("delivered")


async def spend_a_thousand(run):
    cost = Spend(tokens=affordable_reply_tokens(run, 1, lambda tokens: Spend(tokens=1000)) * 1000)
    await run.record(BudgetCharged(reserve=cost))
    await asyncio.sleep(0.01)
    await run.record(BudgetCharged(release=cost, spend=cost))
    return End("delivered")


async def fan_out(run):
    return Spawn([Launch("child", f"child {number}") for number in range(3)], then="finish")


async def ask(run):
    return Next("finish") if run.recorded(SignalReceived) else Wait("answer", "question", "Well?")


async def nap(run):
    until = datetime.now(UTC) + timedelta(seconds=0.5)
    return Next("finish") if run.recorded(SignalReceived) else Wait(RESUME_SIGNAL, "nap", "Later.", until)


def workflow(name, first):
    return Workflow(name, RunState, lambda run: run, {"first": Phase(first, ["finish"]), "finish": Phase(finish)})


WORKFLOWS = [
    workflow("child", spend_a_thousand),
    workflow("parent", fan_out),
    workflow("ask", ask),
    workflow("nap", nap),
]


@pytest.fixture
def engine(either_journal):
    with closing(Journal(state_folder())) as journal:
        yield Engine(journal, WORKFLOWS, RunObserver())


async def drive(engine, name, **limits):
    async with engine.start(Launch(name, name, limits=Limits(**limits))) as run:
        await engine.drive(run)
        return run.state


async def test_a_wait_ends_only_with_its_own_signal(engine):
    waiting = await drive(engine, "ask")
    async with engine.open(waiting.id) as run:
        await engine.resume(run)
        with pytest.raises(PawlError, match="waits for no other"):
            await engine.signal(run, "other")
        assert run.state.status == "waiting"
        await engine.signal(run, "answer")
        await engine.drive(run)
    assert run.state.status == "delivered" and await engine.rebuild(waiting.id) == run.state


async def test_a_timed_wait_wakes_by_itself_and_is_not_working_time(engine):
    state = await drive(engine, "nap")
    elapsed = (state.transitions[0].at - state.created_at).total_seconds()
    assert state.status == "delivered" and state.seconds < elapsed - 0.3


async def test_children_share_the_parents_budget_and_go_on_when_it_is_raised(engine):
    parent = await drive(engine, "parent", max_tokens=2500)
    assert (parent.status, parent.reason, parent.spent.tokens) == ("failed", "max_tokens", 2000)
    with pytest.raises(PawlError, match=f"budget of run {parent.id}"):
        async with engine.open(parent.children[0]):
            pass
    async with engine.open(parent.id) as run:
        await run.record(LimitsChanged(limits=Limits(max_tokens=3000)))
        await engine.resume(run)
        await engine.drive(run)
    assert (run.state.status, run.state.spent.tokens, run.state.children) == ("delivered", 3000, parent.children)
    assert [summary["id"] for summary in list_runs(state_folder())] == [parent.id]


async def test_a_writer_that_lost_its_lease_changes_nothing(engine):
    async with engine.start(Launch("ask", "")) as stale:
        lease_file(state_folder(), stale.state.id).unlink()
        if is_journal_shared():
            engine.journal.query("DELETE FROM leases")
        async with engine.open(stale.state.id):
            with pytest.raises(LeaseLost):
                await stale.note("too late")
    assert len(await engine.journal.events(stale.state.id)) == stale.state.length == 1


async def test_large_and_odd_text_is_stored_and_a_deleted_run_leaves_nothing(engine):
    async with engine.start(Launch("parent", "", [NoteAdded(text="长\0" * 50_000 + "\udc80")])) as run:
        await engine.drive(run)
    assert (await engine.journal.events(run.state.id))[1].text == "长\0" * 50_000 + "?"
    await engine.journal.delete(run.state.id)
    assert not any(engine.journal.query(f"SELECT * FROM {table}") for table in ("runs", "events", "blobs"))


@pytest.mark.real
@pytest.mark.parametrize("either_journal", ["postgres"], indirect=True)
async def test_a_write_reconnects_after_postgres_drops_the_connection(engine):
    async with engine.start(Launch("ask", "")) as run:
        ((backend,),) = engine.journal.query("SELECT pg_backend_pid()")
        with closing(Journal(state_folder())) as other:
            assert other.query("SELECT pg_terminate_backend(?, 5000)", backend) == [(True,)]
        await run.note("written once")
    assert [event.text for event in await engine.journal.events(run.state.id, 1)] == ["written once"]


def test_a_newer_journal_is_refused(engine):
    engine.journal.query(
        "UPDATE journal_format SET version = 99" if is_journal_shared() else "PRAGMA user_version = 99"
    )
    with pytest.raises(PawlError, match="newer Pawlwork"):
        find_run(state_folder(), "last")


def test_a_damaged_file_is_refused_untouched():
    (path := state_folder() / "journal.sqlite3").parent.mkdir()
    path.write_text("damaged" * 100)
    with pytest.raises(PawlError, match="Cannot use the journal"):
        Journal(state_folder())
    assert path.read_text() == "damaged" * 100
