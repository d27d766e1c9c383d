"""The Ollama and OpenAI engines: against a real Ollama, and against stand-ins for what it will not do on demand."""

import json
import time
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from python_vibe.engines import endpoint, open_engine, weights_of
from python_vibe.engines.base import Request
from python_vibe.engines.ollama import OllamaEngine, address
from python_vibe.engines.openai import OpenAIEngine
from python_vibe.errors import UsageError, UserError
from python_vibe.formats.context import ContextError
from python_vibe.formats.prompt import turn
from tests.support.engines import CHAT, ollama_create, web_server
from tests.support.ollama import free_port

LONG = [turn("system", "keep this"), turn("user", "é " * 900), turn("assistant", "ok"), turn("user", "go")]


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between tries, which take no time here."""
    waits = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=waits.append, monotonic=time.monotonic))
    return waits


@pytest.fixture(scope="module")
def created(ollama, exported):
    return ollama_create(ollama, "engines-tiny", exported)


@pytest.fixture
def model(created, ollama, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama["OLLAMA_HOST"])
    return created


def test_ollama_streams_the_same_greedy_reply_as_transformers(model, expected, embedded):
    engine, pieces = open_engine(model), []
    reply = engine.generate(Request(CHAT, max_tokens=12), pieces.append)
    assert reply == embedded.generate(Request(CHAT, max_tokens=12))
    assert "".join(pieces) == expected
    assert len(pieces) > 1
    assert engine.context_size == 2048


def test_ollama_stops_early_and_follows_the_seed(model, expected):
    engine = open_engine(model)
    assert engine.generate(Request(CHAT, stop=(expected[6:12],))).text == expected.partition(expected[6:12])[0]
    first, again, other = (engine.generate(Request(CHAT, 12, 1.0, seed)).text for seed in (0, 0, 2))
    assert first == again != other


@pytest.mark.parametrize("turns", [LONG, LONG[:2]])
def test_ollama_never_trims_a_prompt(model, turns):
    with pytest.raises(ContextError):
        open_engine(model).generate(Request(turns, max_tokens=2))


def test_a_reply_that_reaches_the_end_of_ollamas_context_is_cut_off(model):
    reply = open_engine(model).generate(Request([turn("user", "é " * 660)], max_tokens=500))
    assert reply.cut_off
    assert reply.output_tokens < 100


def test_a_missing_ollama_model_says_what_is_installed_and_how_to_get_it(model):
    with pytest.raises(UserError, match=r"installed: .*engines-tiny.*ollama pull absent:7b"):
        open_engine("ollama:absent:7b")


def test_the_openai_engine_gets_the_same_reply_from_ollamas_v1(model, ollama, expected):
    engine = OpenAIEngine("engines-tiny", f"http://{ollama['OLLAMA_HOST']}/v1")
    reply = engine.generate(Request(CHAT, max_tokens=12))
    assert (reply.text, reply.output_tokens, reply.cut_off) == (expected, 12, True)


def test_ollama_cannot_trim_a_prompt_even_when_named_as_an_openai_server(model, ollama):
    engine = open_engine("openai:engines-tiny", base_url=f"http://{ollama['OLLAMA_HOST']}/v1/")
    with pytest.raises(ContextError):
        engine.generate(Request(LONG, max_tokens=2))


def test_an_ollama_model_in_a_namespace_is_recognised_behind_v1_too(ollama, exported):
    ollama_create(ollama, "me/engines-tiny", exported)
    engine = open_engine("openai:me/engines-tiny", base_url=f"http://{ollama['OLLAMA_HOST']}/v1")
    assert engine.name == "ollama:me/engines-tiny"


def test_a_stopped_server_gets_one_line(monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host := f"127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match=f"cannot reach http://{host} .*ollama serve"):
        open_engine("ollama:x")
    with pytest.raises(UserError, match=r"cannot reach .*--base-url"):
        open_engine("openai:x", base_url=f"http://{host}/v1")


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":99", "http://127.0.0.1:99"),
        ("::1", "http://[::1]:11434"),
        (' "box" ', "http://box:11434"),
        ("https://box/ollama", "https://box/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(setting, url):
    assert address(setting) == url


@pytest.mark.parametrize("url", [None, "localhost:8080", "file:///tmp", "http://127.0.0.1:port"])
def test_an_openai_model_needs_a_web_address(url):
    with pytest.raises(UsageError, match="address"):
        open_engine("openai:x", base_url=url)


def serving(*events, **card):
    stream = b": ping\n\n" + b"".join(b"data: %s\r\n\r\n" % json.dumps(event).encode() for event in events)
    return web_server(lambda path, _: (200, {"data": [{"id": "m", **card}]} if "models" in path else stream))


def delta(reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": reason}]}


def test_the_key_comes_from_the_environment_and_loopback_skips_the_proxy(monkeypatch):
    with web_server(lambda *_: (502, {})) as (proxy, proxied), serving(delta("stop", content="hi")) as (url, seen):
        for name, value in {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": "", "OPENAI_API_KEY": "k\r\n"}.items():
            monkeypatch.setenv(name, value)
        assert open_engine("openai:m", base_url=url).generate(Request(CHAT)).text == "hi"
    assert not proxied
    assert [request.headers["Authorization"] for request in seen] == ["Bearer k"] * 2
    assert (seen[1].body["temperature"], seen[1].body["seed"]) == (0, 0)


def test_a_redirect_is_not_followed():
    with (
        serving() as (elsewhere, seen),
        web_server(lambda *_: (302, b"", {"Location": f"{elsewhere}/models"})) as (url, _),
        pytest.raises(UserError, match="302"),
    ):
        open_engine("openai:m", base_url=url)
    assert not seen


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((200, {"data": [{"id": "other"}]}), "no model m .it serves: other"),
        ((401, {"error": {"message": "no"}}), "OPENAI_API_KEY"),
        ((200, b"<html>"), "does not answer as expected"),
        ((200, {"data": ["m"]}), "does not answer as expected"),
        ((200, b'{"data":' * 10**5), "does not answer as expected"),
        ((500, b"out of\nmemory\x1b"), "answered 500: out of memory$"),
    ],
)
def test_a_server_that_cannot_serve_the_model_says_why(answer, message):
    with web_server(lambda *_: answer) as (url, _), pytest.raises(UserError, match=message):
        open_engine("openai:m", base_url=url)


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ([delta(content="half")], "broke off"),
        ([delta("stop", content=["parts"])], "does not answer as expected"),
        ([delta("stop", content="\ud83d")], "does not answer as expected"),
        ([delta(content="half"), {"error": {"message": "crashed"}}], "crashed"),
        ([delta("stop", content="ok"), {"choices": [], "usage": {"prompt_tokens": 3}}], "cut the prompt to 3 tokens"),
    ],
)
def test_a_broken_reply_or_a_trimmed_prompt_is_an_error(events, message):
    with serving(*events) as (url, _), pytest.raises(UserError, match=message):
        open_engine("openai:m", base_url=url).generate(Request(CHAT))


@pytest.mark.parametrize(
    ("owner", "extras"),
    [
        ("llamacpp", {"grammar", "repeat_penalty", "reasoning_format"}),
        ("me", {"repeat_penalty"}),
        ("vllm", {"repetition_penalty"}),
        ("openai", set()),
    ],
)
def test_the_servers_context_size_and_own_fields_are_used(owner, extras):
    events = delta(content="Action: glob\nPattern: *\n"), delta("stop", content="Action: map")
    with serving(*events, owned_by=owner, max_model_len=512) as (url, seen):
        engine = open_engine("openai:m", base_url=url)
        assert engine.generate(Request(CHAT, action=True)).text == "Action: glob\nPattern: *\nAction: map"
    assert engine.context_size == 512
    assert seen[1].body.keys() & {"grammar", "repeat_penalty", "repetition_penalty", "reasoning_format"} == extras


def test_the_default_model_of_mlx_lms_server_need_not_be_listed():
    with serving(delta("stop", content="hi")) as (url, _):
        assert open_engine("openai:default_model", base_url=url).generate(Request(CHAT)).text == "hi"


def test_a_tool_call_sent_in_parts_is_put_together():
    parts = [{"id": "c1", "function": {"name": "f", "arguments": '{"a"'}}, {"function": {"arguments": ": 1}"}}]
    with serving(*(delta(tool_calls=[{"index": 0, **part}]) for part in parts), delta("tool_calls")) as (url, _):
        (call,) = open_engine("openai:m", base_url=url).generate(Request(CHAT)).tool_calls
    assert (call.id, call.name, call.arguments()) == ("c1", "f", {"a": 1})


def test_tool_calls_pass_through_ollama_with_their_arguments_as_objects(monkeypatch):
    event = {"message": {"tool_calls": [{"function": {"name": "f", "arguments": {"a": 2}}}]}, "done": True}
    past = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": '{"a": 1}'}}]}
    with web_server(lambda path, _: (200, event if path == "/api/chat" else {})) as (url, seen):
        monkeypatch.setenv("OLLAMA_HOST", url)
        (call,) = open_engine("ollama:m").generate(Request([past], tools=[{"function": {"name": "f"}}])).tool_calls
    assert call.arguments() == {"a": 2}
    assert seen[1].body["messages"][0]["tool_calls"][0]["function"]["arguments"] == {"a": 1}
    assert seen[1].body["tools"] == [{"function": {"name": "f"}}]


def test_an_action_that_loops_counts_as_cut_off():
    with serving(*[delta(content="again and ")] * 200, delta("stop")) as (url, _):
        reply = open_engine("openai:m", base_url=url).generate(Request(CHAT, action=True))
    assert (reply.cut_off, len(reply.text)) == (True, 600)


def test_ollama_is_not_hung_up_on_while_it_is_sending(monkeypatch):
    for name in ("LULL_SECONDS", "LINGER_SECONDS"):
        monkeypatch.setattr(endpoint, name, 60)
    events = b'{"message": {"content": "one two"}}\n' + b" " * (30 << 20)
    with web_server(lambda path, _: (200, events if path == "/api/chat" else {})) as (url, _):
        failures = []
        monkeypatch.setattr(ThreadingHTTPServer, "handle_error", lambda *_: failures.append("reset"))
        monkeypatch.setattr(ThreadingHTTPServer, "daemon_threads", False)
        assert OllamaEngine("m", url).generate(Request(CHAT, stop=("two",))).text == "one "
    assert not failures


HELLO = 200, b"data: %s\n\n" % json.dumps(delta("stop", content="hi")).encode()


def answering(answer):
    return web_server(lambda path, body: (404, {}) if "models" in path else answer(body))


def test_a_busy_or_failing_server_is_asked_again(pauses):
    answers = [(429, {}, {"Retry-After": "3"}), (503, b"loading"), (429, {}), HELLO]
    with answering(lambda _: answers.pop(0)) as (url, _):
        assert OpenAIEngine("m", url).generate(Request(CHAT)).text == "hi"
    assert pauses == [3, 1, 16]


@pytest.mark.parametrize(
    ("answer", "tries"),
    [
        ((502, {}), 5),
        ((429, {"error": {"message": "pay", "code": "insufficient_quota"}}), 1),
        ((429, {}, {"Retry-After": "3600"}), 1),
        ((400, {"error": "the messages are wrong"}), 1),
    ],
)
def test_trying_again_has_an_end(answer, tries):
    with answering(lambda _: answer) as (url, seen), pytest.raises(UserError, match=f"answered {answer[0]}"):
        OpenAIEngine("m", url).generate(Request(CHAT))
    assert len(seen) == 1 + tries


def test_a_rejected_field_is_renamed_or_dropped_and_not_sent_again():
    refusals = {
        "max_tokens": (400, {"error": {"message": "'max_tokens' is not supported. Use 'max_completion_tokens'."}}),
        "temperature": (400, {"error": {"message": "Unsupported value: 'temperature' does not support 0"}}),
        "seed": (400, [{"error": {"message": 'Unknown name "seed": Cannot find field.'}}]),
        "stream_options": (422, {"detail": [{"type": "extra_forbidden", "loc": ["body", "stream_options"]}]}),
    }
    with answering(lambda body: next((refusals[name] for name in refusals if name in body), HELLO)) as (url, seen):
        engine = OpenAIEngine("m", url)
        assert [engine.generate(Request(CHAT, 9)).text for _ in range(2)] == ["hi", "hi"]
    assert len(seen) == 1 + 4 + 2
    assert seen[-1].body.keys() == {"model", "messages", "stream", "top_p", "max_completion_tokens"}


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_a_servers_reasoning_is_kept_apart(field):
    with serving(delta(**{field: "hm"}), delta(**{field: "m"}), delta("stop", content="hi")) as (url, _):
        reply = OpenAIEngine("m", url).generate(Request(CHAT))
    assert (reply.text, reply.reasoning) == ("hi", "hmm")


def test_an_action_that_the_grammar_forced_into_the_reasoning_is_the_reply():
    text = "Action: read\nPath: a.py\nThat will show it."
    with serving(delta("stop", reasoning_content=text), owned_by="llamacpp") as (url, _):
        assert OpenAIEngine("m", url).generate(Request(CHAT, action=True)).text == text


@pytest.mark.parametrize(
    ("card", "size"),
    [({}, 8192), ({"context_length": 131072}, 32768), ({"context_length": 32768, "python_vibe.protocol": 1}, 8192)],
)
def test_a_large_context_is_used_where_an_untuned_model_has_one(card, size):
    with serving(**card) as (url, _):
        assert OpenAIEngine("m", url).context_size == size


def ollama_sending(*events, **shown):
    stream = b"".join(json.dumps(event).encode() + b"\n" for event in events)
    return web_server(lambda path, _: (200, stream if path == "/api/chat" else shown))


@pytest.mark.parametrize("capabilities", [["completion"], ["completion", "thinking"]])
def test_ollama_is_asked_to_separate_reasoning_if_the_model_has_any(capabilities):
    events = {"message": {"thinking": "hm"}}, {"message": {"content": "hi"}, "done": True}
    with ollama_sending(*events, capabilities=capabilities) as (url, seen):
        reply = OllamaEngine("m", url).generate(Request(CHAT, action=True))
    assert (reply.text, reply.reasoning, seen[1].body["think"]) == ("hi", "hm", "thinking" in capabilities)


@pytest.mark.parametrize("end", [[], [{"error": "prediction aborted, token repeat limit reached"}]])
def test_ollamas_repeat_limit_is_a_cut_off_reply(end):
    with ollama_sending(*[{"message": {"content": "0"}}] * 31, *end) as (url, _):
        reply = OllamaEngine("m", url).generate(Request(CHAT))
    assert (reply.text, reply.cut_off) == ("0" * 31, True)


def test_any_other_early_end_of_ollamas_stream_is_an_error():
    with ollama_sending({"message": {"content": "half"}}) as (url, _), pytest.raises(UserError, match="broke off"):
        OllamaEngine("m", url).generate(Request(CHAT))


def test_an_ollama_model_is_known_by_its_digest_and_not_its_name():
    def weights(name, digest):
        with ollama_sending(models=[{"name": f"{name}:latest", "digest": digest}]) as (url, _):
            return weights_of(OllamaEngine(name, url))

    assert weights("m", "aa") == weights("copy", "aa") != weights("m", "bb")
