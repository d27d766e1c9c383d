"""The detector that the redactor, the guard and publishing share."""

import base64
import json
import textwrap
from pathlib import PurePath
from random import Random
from urllib.parse import quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.redaction_cases import KEY_PLACES, PASSWORD_PLACES, TOKEN_PLACES, lines
from benchmarks.redaction_tokens import TOKENS, fill
from python_vibe.secrets import find_secrets, is_secret_file

PASSWORD, KEY = "vQ7!mz4Kp#2xWr", fill("{a32}", Random(0))


def found(text):
    return [text[start:end] for _, start, end in find_secrets(text)]


def test_every_vendor_shape_is_found_whole_and_nothing_around_it():
    random = Random(1)
    assert len(TOKENS) > 120
    for shape in TOKENS:
        for place in lines(TOKEN_PLACES)[:8]:
            token = fill(shape, random)
            assert found(place.replace("§", token)) == [token], (shape, place)


@pytest.mark.parametrize(("places", "value"), [(PASSWORD_PLACES, PASSWORD), (KEY_PLACES, KEY)], ids=["password", "key"])
def test_context_gives_away_the_value_and_only_the_value(places, value):
    assert [place for place in lines(places) if found(place.replace("§", value)) != [value]] == []


@pytest.mark.parametrize("value", ["hunter2", "river-lantern-purple", "$ecikHquFpvho", "jokioesjxgyosofe", "Züri4ever"])
@pytest.mark.parametrize("place", ["DB_PASSWORD=§", "  password: §", 'props.put("password", "§")'])
def test_passwords_need_not_look_random(place, value):
    assert found(place.replace("§", value)) == [value]


def test_a_secret_is_found_in_wrapped_and_indented_base64():
    blob = textwrap.indent(base64.encodebytes(f"{'# a note ' * 12}\nDB_PASSWORD={PASSWORD}\n".encode()).decode(), "  ")
    assert found(f"data: |\n{blob}") == [blob.strip()]
    assert found(base64.b64encode(b"nothing private stands in this text").decode()) == []


@pytest.mark.parametrize("width", [16, 64, 70])
@pytest.mark.parametrize("size", [100, 101, 102, 106, 144])
@pytest.mark.parametrize("layout", [str, json.dumps, quote_plus, lambda text: text.replace("\n", "$\n")])
def test_every_line_of_a_private_key_is_found_and_its_armour_is_not(layout, size, width):
    body = textwrap.wrap(base64.b64encode(Random(size).randbytes(size)).decode(), width if layout is str else 64)
    text = layout("\n".join(["-----BEGIN EC PRIVATE KEY-----", *body, "-----END EC PRIVATE KEY-----"]))
    assert found(text) == [quote_plus(line) if layout is quote_plus else line for line in body]


PIECES = [*"\n\0\\\"'=:@/%_- é\ud800", "password", "token", "\x1b[0m", "%22", "\\n", "://", KEY, "BEGIN PRIVATE KEY"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_findings_are_ordered_and_inside_any_text(text):
    edges = [edge for _, start, end in find_secrets(text) for edge in (start, end)]
    assert [0, *edges, len(text)] == sorted([0, *edges, len(text)])


@pytest.mark.parametrize(
    ("path", "secret"),
    [
        *((path, True) for path in (".env", "app/.ENV.local", ".ssh/config", "certs/server.pem", "secrets.prod.yaml")),
        *((path, False) for path in (".env.example", "id_rsa.pub", "app/secrets.py", "environment.yml")),
    ],
)
def test_files_that_hold_credentials_are_known_by_name(path, secret):
    assert is_secret_file(PurePath(path)) == secret
