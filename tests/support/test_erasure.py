"""Erasing a customer while one of their turns is open."""

import asyncio
import threading
from contextlib import closing

import pytest

from pawlwork.engine.journal import Journal
from pawlwork.home import state_folder
from pawlwork.workflows.support.memory import CustomerMemory
from pawlwork.workflows.support.question import Question

from helpers.project import eventually
from helpers.scripted import Refuse, Say, call, steps

ZEBRA = Question("I have the zebra model.", account={"id": "a"})
REMEMBER = call("remember", note="Has the zebra model.")


async def open_turn(desk, model, reply, question=ZEBRA):
    """Start a turn whose model gives its first reply only once it is released."""

    def answer(seen):
        model.released.wait(60)
        return steps(reply)(seen)

    model.editor = answer
    requests_before = len(model.requests)
    turn = asyncio.create_task(desk.ask(question))
    await asyncio.to_thread(eventually, lambda: len(model.requests) > requests_before)
    return turn


def files_with_zebra():
    return [file for file in state_folder().rglob("*") if file.is_file() and b"the zebra" in file.read_bytes()]


async def test_fault_c5_the_process_that_erases_ends_its_open_turn(open_desk, model):
    desk = open_desk()
    turn = await open_turn(desk, model, Say("Hello."))
    assert await desk.forget("a") == {"turns": 1, "notes": 0}
    assert turn.cancelled() and not files_with_zebra()


@pytest.mark.parametrize(
    "reply", [Say("Hello."), Say("[[no answer]]"), REMEMBER, Refuse(401)], ids=["answer", "handover", "note", "failure"]
)
async def test_fault_c5_erasure_by_another_process_leaves_nothing(open_desk, helpdesk, model, handover_webhook, reply):
    turn = await open_turn(open_desk(support_memory=True), model, reply)
    erased = helpdesk.support("forget", "a").json
    model.released.set()
    await turn
    assert not files_with_zebra() and not handover_webhook.posted
    assert erased == {"turns": 1, "notes": 0} and helpdesk.pawl("runs").json == []


async def test_fault_c5_other_customers_other_indexes_and_later_turns_are_kept(open_desk, pages, helpdesk, model):
    pages([{"id": "tank", "text": "The tank holds 2.5 litres."}], kb_index="other")
    desk = open_desk()
    turns = [
        await open_turn(desk, model, Say("Hello."), Question("Another customer", account={"id": "b"})),
        await open_turn(open_desk(kb_index="other"), model, Say("Hello.")),
    ]
    assert await open_desk().forget("a") == {"turns": 0, "notes": 0}
    model.released.set()
    await asyncio.gather(*turns, desk.ask(ZEBRA))
    assert len(helpdesk.pawl("runs").json) == 3


@pytest.mark.parametrize("is_same_process", [True, False])
async def test_fault_c5_a_note_that_is_being_written_goes_too(open_desk, model, monkeypatch, is_same_process):
    is_writing, may_write, has_written = threading.Event(), threading.Event(), threading.Event()
    save_note = CustomerMemory.save_note

    def save_slowly(*arguments):
        is_writing.set()
        may_write.wait(60)
        save_note(*arguments)
        has_written.set()

    def erase_and_release(*arguments):
        count = erase(*arguments)
        may_write.set()
        return count

    erase = CustomerMemory.erase
    monkeypatch.setattr(CustomerMemory, "save_note", save_slowly)
    monkeypatch.setattr(CustomerMemory, "erase", erase_and_release)
    model.editor = steps(REMEMBER)
    desk = open_desk(support_memory=True)
    turn = asyncio.create_task(desk.ask(ZEBRA))
    await asyncio.to_thread(is_writing.wait, 60)
    await (desk if is_same_process else open_desk()).forget("a")
    await asyncio.wait([turn])
    assert has_written.wait(60) and not files_with_zebra()


async def test_fault_c5_a_vote_does_not_bring_an_erased_turn_back(open_desk, helpdesk, model, monkeypatch):
    model.editor = Say("Hello.")
    desk = open_desk()
    turn = await desk.ask(ZEBRA)
    read_state = Journal.state

    async def erase_after_reading(*arguments):
        state = await read_state(*arguments)
        with closing(Journal(state_folder())) as journal:
            await journal.delete(turn.id)
        return state

    monkeypatch.setattr(Journal, "state", erase_after_reading)
    assert not await desk.vote(turn.id, "up")
    assert helpdesk.pawl("runs").json == []
