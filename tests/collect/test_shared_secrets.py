"""A secret that one trace gives away goes from all, in this run and in later ones."""

import base64
import io
from random import Random

import pytest

from benchmarks.redaction_tokens import fill
from python_vibe.files import state_dir
from python_vibe.formats.trace import encode_trace
from tests.support.sessions import ClaudeLog, prompts
from tests.support.traces import session
from training.redact import Redactor
from training.redact.streams import redact_file

KEY = fill("{a40}", Random(8))
SECRETS = [KEY, "Tr0ub4dor&3", 'vQ7!m"z4Kp\\2xWr', "sommer-Straße-42", "correct-horse-battery", "483920571634"]


def gives_away(secret):
    return ClaudeLog("env").user("look").call("c", "Bash", {}).result("c", f"DB_PASSWORD='{secret}'").say("ok")


def mentions(text):
    return ClaudeLog("bare").user(f"try {text} on staging").call("c", "Bash", {"command": f"psql {text}"}).say("ok")


def bare(traces):
    [trace] = (trace for trace in traces if "staging" in prompts(trace)[0])
    return prompts(trace)[0], trace.messages[1].tool_calls[0].arguments()["command"]


CLEAN = ("try REDACTED_SECRET_1 on staging", "psql REDACTED_SECRET_1")


@pytest.mark.parametrize("order", ["together", "secret first", "secret last"])
@pytest.mark.parametrize(
    ("secret", "text"),
    [*((secret, secret) for secret in SECRETS), (KEY, KEY[-14:]), (KEY, KEY[:12]), (KEY, KEY[7:31])],
)
def test_it_goes_whichever_comes_first_and_when_the_other_log_is_gone(collect, logs, order, secret, text):
    first, second = [gives_away(secret), mentions(text)][:: -1 if order == "secret last" else 1]
    first.save(logs / "first")
    if order != "together":
        collect(logs)
        (logs / "first").unlink()
        collect.out = collect.out.rename(collect.out.with_name("moved.jsonl"))
    second.save(logs / "second")
    assert bare(collect(logs)) == CLEAN
    kept = b"".join(path.read_bytes() for top in (state_dir(), collect.out.parent) for path in top.rglob("*.*"))
    assert not any(part in kept for part in (text[:8].encode(), base64.b64encode(text.encode())[:10]))


def test_a_fragment_that_was_removed_does_not_come_back_when_its_log_grows(collect, logs):
    gives_away(KEY).save(logs / "env")
    log = mentions(KEY[9:22])
    collect(log.save(logs / "bare").parent)
    (logs / "env").unlink()
    assert bare(collect(log.turn("more").save(logs / "bare"))) == CLEAN


@pytest.mark.parametrize(
    ("secret", "text"), [("inventory", "inventory"), ("sk-ant-api03-" + KEY, "sk-ant-api03-"), (KEY, KEY[:8])]
)
def test_words_prefixes_and_short_fragments_stay_in_other_traces(collect, logs, secret, text):
    gives_away(secret).save(logs / "env"), mentions(text).save(logs / "bare")
    assert bare(collect(logs))[1] == f"psql {text}"


def test_a_session_that_a_filter_leaves_out_still_gives_its_secrets_away(collect, logs):
    gives_away(KEY).save(logs / "env")
    ClaudeLog("bare", cwd="/srv/blog").user(f"try {KEY}").say("ok").save(logs / "bare")
    assert list(map(prompts, collect(logs, "--project", "blog"))) == [["try REDACTED_SECRET_1"]]


def test_an_allowed_value_comes_back(collect, logs):
    gives_away(KEY).save(logs / "env"), mentions(KEY).save(logs / "bare")
    assert bare(collect(logs)) == CLEAN
    assert bare(collect(logs, "--allow", KEY))[1] == f"psql {KEY}"


def test_filtering_a_file_of_traces_does_the_same():
    lines = [encode_trace(session(request=text)) for text in (f"try {KEY}", f"API_KEY={KEY}")]
    parts = list(redact_file(io.BytesIO(b"".join(lines)), Redactor(), "file"))
    assert [part for part, _ in parts] == [line.replace(KEY.encode(), b"REDACTED_SECRET_1") for line in lines]
    assert [place.line for _, places in parts for place in places] == [1, 2]
