"""ShareGPT conversations, with calls as turns of their own or, in the Hermes variant, as tags."""

from collections.abc import Iterator

from training.collect.log import Log
from training.collect.markup import after_reasoning
from training.collect.session import UNKNOWN, Session
from training.collect.sources.openai_chat import UNKNOWN_CALLS, calls_of, hides_calls
from training.collect.values import Record, dig, objects, output_of, parse, string, without

NAME = "sharegpt"
_RESULTS = ("observation", "tool", "function")


def recognises(record: Record) -> bool:
    return any("from" in turn for turn in objects(record, "conversations"))


def read(log: Log) -> Iterator[Session]:
    for record in log.records():
        if not recognises(record):
            log.skip(UNKNOWN)
            continue
        if any(map(_hides_calls, objects(record, "conversations"))):
            log.skip(UNKNOWN_CALLS)
            continue
        session = Session(log, NAME)
        session.note(time=record.get("timestamp"), model=record.get("model"))
        session.system(string(record, "system"))
        for turn in objects(record, "conversations"):
            _turn(session, turn)
        yield session


def _hides_calls(turn: Record) -> bool:
    speaker = string(turn, "from").lower()
    role = "tool" if speaker in _RESULTS or speaker == "function_call" else speaker
    return hides_calls({**turn, "role": role, "content": turn.get("value")})


def _turn(session: Session, turn: Record) -> None:
    speaker, text = string(turn, "from").lower(), output_of(turn.get("value"))
    if speaker in _RESULTS or (session.waiting and text.startswith("<tool_response>")):
        for response in _tagged(text, "tool_response") or [text]:
            wrapper = parse(response)
            is_wrapped = dig(wrapper, "name") and "content" in wrapper
            id = turn.get("tool_call_id") or dig(wrapper, "tool_call_id")
            session.result(id if session.is_open(id) else "", wrapper["content"] if is_wrapped else response)
    elif speaker == "system":
        session.system(text)
    elif speaker in ("human", "user"):
        session.prompt(text)
    elif speaker in ("gpt", "assistant"):
        text = after_reasoning(text)
        written = _tagged(text, "tool_call")
        calls = objects(list(map(parse, written)))
        parsed = len(calls) == len(written)
        session.reply(without(text, "tool_call") if parsed else text, failed=not parsed)
        session.openai_calls((calls if parsed else []) or calls_of(turn))
    elif speaker == "function_call":
        value = parse(after_reasoning(text))
        calls = objects(value if isinstance(value, list) else [value])
        session.reply("" if calls else text, failed=not calls)
        session.openai_calls(calls)
    else:
        session.log.skip(UNKNOWN)


def _tagged(text: str, tag: str) -> list[str]:
    return [piece.partition(f"</{tag}>")[0].strip() for piece in text.split(f"<{tag}>")[1:] if f"</{tag}>" in piece]
