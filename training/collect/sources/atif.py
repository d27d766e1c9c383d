"""ATIF, the Agent Trajectory Interchange Format: steps that hold both their calls and their results."""

from collections.abc import Iterator

from training.collect.log import Log
from training.collect.session import REPEATED, UNKNOWN, Session
from training.collect.values import Record, dig, objects, output_of, string, text_of

NAME = "atif"


def recognises(record: Record) -> bool:
    return string(record, "schema_version").startswith("ATIF-")


def read(log: Log) -> Iterator[Session]:
    for root in log.records():
        yield from _sessions(log, root, string(root, "session_id"))


def _sessions(log: Log, trajectory: Record, family: str) -> Iterator[Session]:
    """`session_id` need not be unique, so it only keeps continuations and subagents together."""
    session = Session(log, NAME, parent=family)
    for step in objects(trajectory, "steps"):
        session.note(time=step.get("timestamp"))
        source, text = step.get("source"), text_of(step.get("message"))
        if step.get("is_copied_context"):
            log.skip(REPEATED)
        elif source == "agent":
            session.note(model=step.get("model_name") or dig(trajectory, "agent", "model_name"))
            _agent_step(session, step, text)
        elif source == "user":
            session.prompt(text)
        elif source == "system":
            session.system(text)
        else:
            log.skip(UNKNOWN)
    yield session
    for child in objects(trajectory, "subagent_trajectories"):
        yield from _sessions(log, child, family)


def _agent_step(session: Session, step: Record, text: str) -> None:
    session.reply(text)
    calls = objects(step, "tool_calls")
    for call in calls:
        session.call(call.get("tool_call_id"), call.get("function_name"), call.get("arguments"))
    for result in objects(step, "observation", "results"):
        if calls:
            session.result(result.get("source_call_id"), result.get("content"))
        else:
            session.observation(output_of(result.get("content")))
