"""Answers the events that a coding agent sends to its hook.

An unchanged checkout must cost next to no time, so the gate is imported only when there is something to judge.
"""

import json
import re
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.home import PROJECT_FILE
from pawlwork.workflows.stop_hook.checkout_state import CheckoutState, digest_of_user_settings
from pawlwork.workflows.stop_hook.conversation import Conversation, ConversationFile
from pawlwork.workspace.git.repository import Repository

MAX_BLOCKS = 5
MAX_BLOCKS_OF_ONE_TREE = 3

Reply = dict[str, str]  # `reason` goes to the agent, and `systemMessage` to the person.

_START = "SessionStart"
_PROMPTS = ("UserPromptSubmit", "BeforeAgent")
_STOPS = ("Stop", "AfterAgent")
_ACCEPTS = re.compile(r"\s*pawl accept\b", re.I)


def answer(event_text: bytes, home: Path) -> Reply:
    event = _parse(event_text)
    name = event.get("hook_event_name") or "Stop"
    repository = Repository.find_or_none(Path(event.get("cwd") or ".").absolute())
    if not repository or name not in (_START, *_PROMPTS, *_STOPS):
        return {}

    checkout = CheckoutState(repository)
    file = ConversationFile(home, repository.root, event.get("session_id", ""))
    conversation = file.load()
    if not conversation or not repository.resolve(f"{conversation.base}^{{commit}}"):
        conversation = _from_last_commit(checkout) if name in _STOPS else _from_here(checkout)
        file.remove_old_ones()

    try:
        if name in _PROMPTS:
            return _on_prompt(conversation, checkout, event.get("prompt", ""))
        if name in _STOPS:
            return _on_stop(conversation, checkout, home)
        return {}
    finally:
        file.save(conversation)


def _parse(event_text: bytes) -> dict[str, str]:
    try:
        event = json.loads(event_text)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise PawlError("Standard input had no event. An agent runs this command; install it with `pawl init --hook`.")
    return {key: value for key, value in event.items() if isinstance(value, str)}


def _from_here(checkout: CheckoutState) -> Conversation:
    settings = checkout.project_settings()
    return Conversation(checkout.as_commit(), settings, digest_of_user_settings(), checkout.fingerprint, settings)


def _from_last_commit(checkout: CheckoutState) -> Conversation:
    """The agent may have written anything that is not committed, the settings too."""
    base = checkout.last_commit()
    settings = checkout.repository.head_files().text(PROJECT_FILE) or ""
    fingerprint = checkout.fingerprint if checkout.is_clean else ""
    return Conversation(base, settings, digest_of_user_settings(), fingerprint, settings, is_agents_turn=True)


def _on_prompt(conversation: Conversation, checkout: CheckoutState, prompt: str) -> Reply:
    """Some agents also send this after a block, so it never resets the count of blocks by itself."""
    accepts = bool(conversation.objected_tree and _ACCEPTS.match(prompt))
    settings = checkout.project_settings()
    if accepts:
        conversation.base = checkout.repository.commit(conversation.objected_tree, conversation.base, "Accepted\n")
        conversation.objected_tree = ""
        conversation.accepted = True
    elif not conversation.is_agents_turn:
        conversation.user_settings = digest_of_user_settings()
        if settings != conversation.project_settings_at_stop:
            conversation.project_settings = settings
            if conversation.objected_tree:
                conversation.fingerprint = ""
        if checkout.fingerprint != conversation.fingerprint and not conversation.objected_tree:
            conversation.base = checkout.as_commit()
            conversation.fingerprint = checkout.fingerprint
    conversation.is_agents_turn = True
    return {}


def _on_stop(conversation: Conversation, checkout: CheckoutState, home: Path) -> Reply:
    fingerprint = checkout.fingerprint
    messages = []
    if conversation.accepted:  # It is always said, so that nobody else can accept unseen.
        messages.append("Pawlwork: `pawl accept` was entered, and the earlier objections no longer count.")

    if fingerprint != conversation.fingerprint or conversation.blocks:  # Undoing the work ends an objection too.
        from pawlwork.workflows.stop_hook.judgement import judge

        judgement = judge(conversation, checkout.repository, home)
        if judgement.next_base_tree:  # From now on, the tests that this work added or fixed are protected too.
            conversation.base = _commit_of(judgement.next_base_tree, checkout, conversation.base)
        if judgement.objected_tree != conversation.objected_tree:
            conversation.blocks_of_this_tree = 0
        conversation.objected_tree = judgement.objected_tree
        may_block = conversation.blocks < MAX_BLOCKS and conversation.blocks_of_this_tree < MAX_BLOCKS_OF_ONE_TREE
        if judgement.for_agent and may_block:
            conversation.blocks += 1
            conversation.blocks_of_this_tree += 1
            conversation.is_agents_turn = True
            return {"decision": "block", "reason": judgement.for_agent}
        messages.append(judgement.for_person)
        if conversation.user_settings != digest_of_user_settings():
            messages.append("Pawlwork: your own settings file changed during this turn, and was used. Look at it.")

    conversation.fingerprint = fingerprint
    conversation.project_settings_at_stop = checkout.project_settings()
    conversation.is_agents_turn = False
    conversation.blocks = 0
    conversation.blocks_of_this_tree = 0
    conversation.accepted = False
    message = "\n".join(filter(None, messages))
    return {"systemMessage": message} if message else {}


def _commit_of(tree: str, checkout: CheckoutState, base: str) -> str:
    """The gate keeps its packages and builds only for a base that descends from the one before."""
    if checkout.head and checkout.repository.tree_of(checkout.head) == tree:
        return checkout.head
    return checkout.repository.commit(tree, base, "Passed\n")
