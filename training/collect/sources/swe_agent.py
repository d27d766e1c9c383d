"""SWE-agent: a run as chat messages under `history`, and usually again as steps under `trajectory`."""

import re
from collections.abc import Iterator

from training.collect.log import Log
from training.collect.session import INJECTED, UNKNOWN, Session, instance_in
from training.collect.values import Record, blocks, objects, parse, string, text_of

NAME = "swe-agent"
_OWN_KEYS = {"agent", "action", "thought", "message_type", "tool_call_ids"}
_SHELL_PROMPT = re.compile(r"\n?\(Open file: .{0,1000}\)\n\(Current directory: .{0,1000}\)\nbash-\$\s*\Z")


def recognises(record: Record) -> bool:
    return (
        any("action" in step for step in objects(record, "trajectory"))
        or record.keys() >= {"trajectory", "history"}
        or any("role" in message and message.keys() & _OWN_KEYS for message in objects(record, "history"))
    )


def read(log: Log) -> Iterator[Session]:
    for run in log.records():
        session = Session(log, NAME)
        session.outcome = string(run, "info", "exit_status")
        session.instance = instance_in(log)
        steps = objects(run, "trajectory")
        for step in steps:
            session.note(project=string(parse(step.get("state")), "working_dir"))
        session.note(model=string(parse(run.get("replay_config")), "agent", "model", "name"))
        history = objects(run, "history")
        for message in history:
            _message(session, message)
        if not history:
            for step in steps:
                _message(session, {**step, "role": "assistant"})
                session.result("", step.get("observation"))
        elif session.waiting and steps:
            # The history can end before the last result.
            session.result("", steps[-1].get("observation"))
        yield session


def _message(session: Session, message: Record) -> None:
    role, text = message.get("role"), text_of(message.get("content"))
    if message.get("is_demo"):
        session.log.skip("demonstration")
    elif role == "system":
        session.system(text)
    elif role == "assistant":
        session.reply(string(message, "thought").strip() if "thought" in message else text)
        session.openai_calls(objects(message, "tool_calls"))
        if not session.waiting and string(message, "action"):
            session.call("", "bash", {"command": message["action"].strip()})
    elif role == "tool" or session.waiting:
        id = text_of(blocks(message.get("tool_call_ids"))[:1]) or message.get("tool_call_id")
        session.result(id, _SHELL_PROMPT.sub("", text))
    elif role != "user":
        session.log.skip(UNKNOWN)
    elif session.answered:
        # Nobody types during a run: this is the agent's complaint about a reply that held no action.
        session.log.skip(INJECTED)
    else:
        session.prompt(text)
