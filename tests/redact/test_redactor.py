"""What goes, what stays, and what stands in its place."""

import ast
import base64
import json
from pathlib import Path
from random import Random
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.redaction_cases import LOOK_ALIKES, PLANTED, leaks, lines
from benchmarks.redaction_tokens import fill
from python_vibe.formats.trace import Message, encode_trace
from tests.support.traces import call, session
from training.redact import Redactor, Rules

PASSWORD, TOKEN = "vQ7!mz4Kp#2xWr", fill("ghp_{a36}", Random(0))
FIRST = "REDACTED_SECRET_1"
redact = Redactor().text


def stored(trace):
    return encode_trace(Redactor().trace(trace)).decode()


@pytest.mark.parametrize("kind", PLANTED)
def test_planted_values_go_at_the_promised_rate(kind):
    (make, target), random = PLANTED[kind], Random(3)
    cases = [make(random) for _ in range(400)]
    assert sum(not leaks(case, redact(f"before\n{case.text}\nafter")) for case in cases) >= target * len(cases)


def test_look_alikes_stay():
    texts = [fill(line, Random(4)) for line in lines(LOOK_ALIKES)]
    assert [text for text in texts if redact(text) != text] == []


@pytest.mark.parametrize(
    "module", ["tokenize", "secrets", "getpass", "netrc", "hmac", "urllib/request", "http/cookiejar"]
)
def test_real_code_about_tokens_and_passwords_keeps_its_lines_and_parses(module):
    source = (Path(ast.__file__).parent / f"{module}.py").read_text("utf-8")
    clean = redact(source)
    ast.parse(clean)
    changed = [old for old, new in zip(source.split("\n"), clean.split("\n"), strict=True) if old != new]
    assert len(changed) <= 5


def test_an_edit_still_matches_the_earlier_read():
    line = f"db = connect(password='{PASSWORD}', token='{TOKEN}')"
    trace = session(call("Read", f"1\t{line}"), call("Edit", "ok", old_string=line, new_string=f"{line}  # {TOKEN}"))
    _, _, read, edit, *_ = Redactor().trace(trace).messages
    expected = f"db = connect(password='{FIRST}', token='REDACTED_SECRET_2')"
    assert read.content == f"1\t{expected}"
    assert edit.tool_calls[0].arguments() == {"old_string": expected, "new_string": f"{expected}  # REDACTED_SECRET_2"}


def test_placeholders_depend_on_neither_the_value_nor_earlier_texts():
    assert [redact(f"PASSWORD={value}") for value in (PASSWORD, "hunter2", TOKEN)] == [f"PASSWORD={FIRST}"] * 3


@pytest.mark.parametrize(
    "spell", [str, lambda text: quote(text, safe=""), lambda t: base64.b64encode(t.encode()).decode()]
)
def test_a_value_found_once_goes_wherever_it_stands_bare(spell):
    clean = Redactor().trace(session(call("Bash", f"DB_PASSWORD={PASSWORD}"), request=f"Try {spell(PASSWORD)} first."))
    assert clean.messages[0].content == f"Try {FIRST} first."


def test_every_string_of_a_trace_is_redacted():
    fields = dict.fromkeys(("id", "session", "project", "model", "outcome", "kind", "licence", "request"), TOKEN)
    trace = session(call(TOKEN, TOKEN, nested={TOKEN: [TOKEN]}), **fields)
    trace.messages[1].tool_calls[0].id = trace.messages[2].tool_call_id = TOKEN
    assert stored(trace) == encode_trace(trace).decode().replace(TOKEN, FIRST)


@pytest.mark.parametrize(
    "messages",
    [
        call("Bash", command=f"getConnection(url, 'svc', '{PASSWORD}')"),
        call("db", password=PASSWORD),
        call("http", headers={"X-Api-Key": PASSWORD}),
        call("deploy", env=[{"name": "API_SECRET", "value": PASSWORD}]),
        call("shell", command=["mysql", "-u", "root", f"-p{PASSWORD}"]),
        call("type", element="Password field", ref="e12", text=PASSWORD),
        call("Write", file_path="api_key.txt", content=f"{PASSWORD}\n"),
        call("Bash", PASSWORD, command="echo $DB_PASSWORD", description="Show it"),
        call("Read", f"     1\t{PASSWORD}\n", file_path="/run/secrets/db_password"),
        [Message("assistant", "What is the database password?"), Message("user", PASSWORD)],
    ],
)
def test_a_secret_is_known_by_the_field_call_or_question_before_it(messages):
    trace = session(messages)
    assert stored(trace) == encode_trace(trace).decode().replace(PASSWORD, FIRST)


def test_a_private_number_in_arguments_leaves_valid_json():
    clean = Redactor().trace(session(call("pay", card=4539148803436467, amount=12)))
    assert clean.messages[1].tool_calls[0].arguments() == {"card": "REDACTED_CARD_1", "amount": 12}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/olgal/app, branch olgal/fix, OLGAL_DIR", "/home/user/app, branch user/fix, user_DIR"),
        ("C:\\Users\\Olga Lind\\a and /Users/kenji/b", "C:\\Users\\user\\a and /Users/user2/b"),
        ("/Users/olga.lindqvist.contractor.northwind/app", "/Users/user/app"),
        ("/home/max/app: max(a, b)", "/home/user/app: max(a, b)"),
        ("Author: Olga Lind <ol@corp.io>\nask Lind", "Author: REDACTED_NAME_1 <REDACTED_EMAIL_1>\nask REDACTED_NAME_2"),
        ("peers\n81.2.69.142 and 10.0.0.1", "peers\nREDACTED_IP_1 and 10.0.0.1"),
        ("call me on 020 7946 0958", "call me on REDACTED_PHONE_1"),
    ],
)
def test_names_are_learned_from_the_text_and_ordinary_words_survive(text, expected):
    assert redact(text) == expected


def test_users_add_terms_patterns_and_allowed_values():
    redactor = Redactor(Rules(terms=("Acme",), patterns=(r"ticket (\d+)",), allow=("help@corp.io",)))
    assert redactor.text("ACME_URL, ticket 4711, see 4711, help@corp.io, ol@corp.io") == (
        "REDACTED_TERM_1_URL, ticket REDACTED_TERM_2, see REDACTED_TERM_2, help@corp.io, REDACTED_EMAIL_1"
    )
    assert redactor.counts == {"term": 1, "pattern": 2, "email": 1}


@pytest.mark.parametrize("kind", PLANTED)
def test_redacted_text_has_nothing_left_to_find(kind):
    random = Random(5)
    once = [redact(PLANTED[kind][0](random).text) for _ in range(200)]
    assert [text for text in once if redact(text) != text] == []


NOISE = st.lists(st.sampled_from([*"\n\0\\\"'=:{}@%é\x1b ", "password", "\\u00", "/home/olgal"])).map("".join)
VALUES = st.recursive(
    NOISE | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(NOISE, inner), max_leaves=6
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(NOISE, NOISE, VALUES)
def test_among_any_noise_a_token_goes_and_the_trace_keeps_its_shape(before, after, value):
    text = f"{before} {TOKEN} {after}"
    trace = session(call("tool", text, failed=True, text=text, value=value), request=before, answer=after)
    clean = Redactor().trace(trace)
    assert TOKEN[4:] not in encode_trace(clean).decode()
    assert [(m.role, m.failed) for m in clean.messages] == [(m.role, m.failed) for m in trace.messages]
    assert json.loads(clean.messages[1].tool_calls[0].function.arguments).keys() == {"text", "value"}


@pytest.mark.parametrize("text", [f"token {TOKEN}: mu5vSg", json.dumps({TOKEN: "build42"})])
def test_a_placeholder_is_not_taken_for_the_name_of_a_secret(text):
    assert redact(redact(text)) == text.replace(TOKEN, FIRST)


@pytest.mark.parametrize("line_end", ["\r\n", " \n"])
@pytest.mark.parametrize("place", ['SECRET_KEY = (\n    "{}"\n)', "password: >-\n  {}\n", "$ echo $DB_PASSWORD\n{}\n"])
def test_line_ends_of_any_editor_hide_no_secret(place, line_end):
    assert PASSWORD not in redact(place.format(PASSWORD).replace("\n", line_end))


def test_no_break_spaces_hide_no_secret():
    assert redact(f"api_key\xa0=\xa0'{PASSWORD}'") == f"api_key\xa0=\xa0'{FIRST}'"


def test_a_key_goes_whole_however_much_a_log_puts_between_its_lines():
    body = [fill("{a64}", Random(number)) for number in range(8)]
    key = ["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"]
    clean = redact("".join(f"{'a long prefix, ' * 15}{line}\n" for line in key))
    assert [line for line in body if line in clean] == []


def test_base64_nested_among_escapes_is_found_without_exponential_work():
    text = f"key {TOKEN} here"
    for _ in range(12):
        text = base64.b64encode(f"some plain text {text} %252525252541".encode()).decode()
    assert redact(text) == FIRST


def test_a_term_goes_however_its_accents_are_stored():
    assert Redactor(Rules(terms=("Müller",))).text("Müller Mu\u0308ller") == "REDACTED_TERM_1 REDACTED_TERM_1"
    for neither_form in ("Nguy\u00ea\u0303n", "\u09b0\u09be\u09df\u09b9\u09be\u09a8"):
        assert Redactor(Rules(terms=(neither_form,))).text(f"by {neither_form}.") == "by REDACTED_TERM_1."


def test_a_token_goes_whole_at_any_distance_from_the_word_password():
    for distance in range(100, 300):
        assert TOKEN[-4:] not in redact(f"password {'.' * distance} :{TOKEN} and so on")


def test_an_account_whose_name_starts_that_of_another_goes_too():
    assert redact("/home/olgalind/a, projects/-home-olgal-app") == "/home/user/a, projects/-home-user2-app"
