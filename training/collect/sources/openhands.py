"""OpenHands: a stream of actions and observations, in the older form or the SDK's."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from training.collect.folders import Places
from training.collect.log import Log
from training.collect.session import INJECTED, UNKNOWN, Session, looks_failed
from training.collect.values import Record, dig, objects, string, text_of

NAME = "openhands"
_EVENT_FILES = "event-*.json"
_FAILURES = ("error", "user_rejected", "AgentErrorEvent", "UserRejectObservation")
_BOOKKEEPING = (
    *("ConversationStateUpdateEvent", "Condensation", "CondensationRequest", "CondensationSummaryEvent", "PauseEvent"),
    *("TokenEvent", "ConversationErrorEvent", "LLMCompletionLogEvent", "HookExecutionEvent"),
)
# Actions that a model without function calling writes as text.
_TEXT_ACTIONS = ("run", "run_ipython", "read", "write", "edit", "browse", "browse_interactive")
_SILENT_ACTIONS = ("null", "think", "recall", "change_agent_state", "condensation", "condensation_request")


def places() -> Places:
    return [(Path.home(), ".openhands/conversations/*/events")]


def recognises(record: Record) -> bool:
    return any(
        "source" in event and ("action" in event or "observation" in event or string(event, "kind").endswith("Event"))
        for event in objects(record, "history")[:5] or [record]
    )


def read(log: Log) -> Iterator[Session]:
    records = log.records()
    first: Record = next(records, {})
    if "history" not in first:
        yield _session(log, chain([first], records))
        return
    for run in chain([first], records):
        session = _session(log, objects(run, "history"))
        session.note(model=dig(run, "metadata", "llm_config", "model"))
        yield session


def recognises_folder(folder: Path) -> bool:
    return any(folder.glob(_EVENT_FILES))


def read_folder(log: Log) -> Iterator[Session]:
    files = sorted(log.path.glob(_EVENT_FILES), key=lambda file: file.name.split("-")[1].zfill(12))
    state = log.beside(log.path.parent / "base_state.json")
    session = _session(log, map(log.beside, files))
    session.project = string(state, "workspace", "working_dir") or session.project
    session.note(model=dig(state, "agent", "llm", "model"))
    yield session


def _session(log: Log, events: Iterable[Record]) -> Session:
    session = Session(log, NAME)
    calls: dict[str, str] = {}
    for event in events:
        session.note(time=event.get("timestamp"))
        if "kind" in event:
            session.key = session.key or f"{event.get('id')}/{event.get('timestamp')}"
            _sdk_event(session, event)
        elif "action" in event:
            _action(session, event, calls)
        elif "observation" in event:
            _observation(session, event, calls)
        else:
            log.skip(UNKNOWN)
    return session


def _action(session: Session, event: Record, calls: dict[str, str]) -> None:
    """`calls` gains the call id under the id of the event, which its observation gives as the cause."""
    action, args, metadata = event["action"], event.get("args"), event.get("tool_call_metadata")
    text = string(args, "content") or string(event, "message")
    if metadata:
        id, response = string(metadata, "tool_call_id"), dig(metadata, "model_response")
        reply = next((choice.get("message") for choice in objects(response, "choices")), None)
        # `args` is a translation. What the model wrote is in its response.
        logged = next((call.get("function") for call in objects(reply, "tool_calls") if call.get("id") == id), None)
        is_first = objects(reply, "tool_calls")[:1] == [] or objects(reply, "tool_calls")[0].get("id") == id
        session.note(model=dig(response, "model"))
        session.reply(text_of(dig(reply, "content")) if is_first else "", id=string(response, "id"))
        session.call(id, dig(metadata, "function_name"), dig(logged, "arguments") if logged else args)
        calls[str(event.get("id"))] = id
    elif event.get("source") == "agent" and action in _TEXT_ACTIONS:
        calls[str(event.get("id"))] = id = f"event-{event.get('id')}"
        session.reply(string(args, "thought"))
        session.call(id, action, args)
    elif action == "system":
        session.system(text)
    elif action == "message" and event.get("source") == "user":
        session.prompt(text)
    elif action in ("message", "finish") and event.get("source") == "agent":
        session.reply(text)
    elif event.get("source") == "agent" and action not in _SILENT_ACTIONS:
        session.log.skip(UNKNOWN)


def _observation(session: Session, event: Record, calls: dict[str, str]) -> None:
    if event["observation"] in ("null", None, "agent_state_changed"):
        return
    id = calls.get(str(event.get("cause"))) or string(event, "tool_call_metadata", "tool_call_id")
    if not id:
        session.log.skip(INJECTED)
        return
    extras = event.get("extras")
    session.note(project=dig(extras, "metadata", "working_dir"))
    text = string(extras, "formatted_output_and_error") or string(event, "content")
    code = dig(extras, "metadata", "exit_code") or dig(extras, "exit_code")
    is_command = event["observation"] == "run"
    failed = event["observation"] in _FAILURES or (_is_failure(code) if is_command else looks_failed(text))
    session.result(id, text, failed=failed)


def _is_failure(exit_code: object) -> bool:
    """-1 means that the command is still running."""
    return exit_code not in (None, 0, -1)


def _sdk_event(session: Session, event: Record) -> None:
    kind, id = event["kind"], event.get("tool_call_id")
    if kind == "ActionEvent":
        session.reply(text_of(event.get("thought")), id=string(event, "llm_response_id"))
        arguments = dig(event, "tool_call", "arguments") or dig(event, "tool_call", "function", "arguments")
        session.call(id, event.get("tool_name"), arguments or event.get("action"))
    elif kind == "ObservationEvent":
        seen = event.get("observation")
        session.note(project=dig(seen, "metadata", "working_dir"))
        failed = bool(dig(seen, "is_error")) or _is_failure(dig(seen, "exit_code"))
        session.result(id, dig(seen, "content") or dig(seen, "output"), failed=failed)
    elif kind in _FAILURES:
        session.result(id, event.get("error") or event.get("rejection_reason"), failed=True)
    elif kind == "MessageEvent":
        text = text_of(dig(event, "llm_message", "content"))
        if event.get("source") == "agent":
            session.reply(text)
        elif event.get("source") == "user":
            session.prompt(text)
    elif kind == "SystemPromptEvent":
        session.system(text_of(event.get("system_prompt")))
    elif kind in _BOOKKEEPING:
        session.note(model=dig(event, "value", "usage_to_metrics", "default", "model_name"))
    else:
        session.log.skip(UNKNOWN)
