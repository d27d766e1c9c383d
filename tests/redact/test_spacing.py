"""However a text spells its line ends and spaces, the same values go and nothing else changes."""

import io
import re
from random import Random

import pytest

from benchmarks.redaction_cases import KEY_PLACES, PASSWORD_PLACES, PERSONAL_PLACES, PLANTED, lines, look_alike
from benchmarks.redaction_tokens import fill
from python_vibe.secrets import find_secrets
from tests.support.traces import call, session
from training.redact import Redactor, Rules
from training.redact.streams import redact_stream

PASSWORD = "vQ7!mz4Kp#2xWr"
LINE_ENDS = ["\r", "\r\n", "\r\r\n", "\n\r", *"\v\f\x1c\x1d\x1e\x85\u2028\u2029"]
SPACES = [*"\xa0\u1680\u202f\u205f\u3000", *map(chr, range(0x2000, 0x200B)), " \u200b", "\ufeff ", "\u2060 \u200e"]
redact = Redactor().text


def samples(random):
    """Each context that spans lines, and some of every other kind."""
    tables = [(PASSWORD_PLACES, PASSWORD), (KEY_PLACES, "q8Zr2LmX0vTb7KcW4nYd")]
    tables += [(PERSONAL_PLACES["name"], "Olga Lindqvist"), (PERSONAL_PLACES["account"], "praman")]
    texts = [place.replace("§", value) for table, value in tables for place in lines(table) if "\n" in place]
    texts += [make(random).text for make, _ in PLANTED.values() for _ in range(20)]
    texts += [look_alike(random) for _ in range(20)]
    return [f"before\n{text}\nafter\n" for text in texts if "\r" not in text]


def in_trace(text):
    trace = Redactor().trace(session(call("Bash", text, command=text)))
    return trace.messages[1].tool_calls[0].arguments()["command"], trace.messages[2].content


@pytest.mark.parametrize("seed", range(3))
def test_any_line_end_and_space_give_the_result_of_plain_text(seed):
    random = Random(seed)
    for text in samples(random):
        line_end, space = random.choice(LINE_ENDS) if seed else "\r", random.choice(SPACES)
        spelling = random.choice([{10: line_end}, {32: space}, {10: line_end, 32: space}])
        odd = text.translate(spelling)
        assert redact(odd) == redact(text).translate(spelling), ascii(odd)
        assert in_trace(odd) == tuple(part.translate(spelling) for part in in_trace(text)), ascii(odd)
        found = [(rule, text[start:end].translate(spelling)) for rule, start, end in find_secrets(text)]
        assert [(rule, odd[start:end]) for rule, start, end in find_secrets(odd)] == found, ascii(odd)


def test_tabs_indent_as_well_as_spaces():
    def tabbed(text):
        return re.sub(r"(?m)^ {2,4}(?=[^\s\d])", "\t", text)

    assert [text for text in samples(Random(0)) if redact(tabbed(text)) != tabbed(redact(text))] == []


@pytest.mark.parametrize(
    "place",
    [
        r'log: "password: >-\r\u00a0\u00a0§\r"',
        repr("api_key\xa0=\xa0'§'"),
        "api_key&nbsp;=&#160;'§'",
        "password: >-\x1b[41m\r\x1b[m\n  §\x1b[41m\r\x1b[m\n",
        "\x1b[36mpassword\x1b[0m: >-\r\n  §\r\n",
        "password: >-\n  \x1b[32m§\x1b[0m\n",
    ],
)
def test_escaped_and_coloured_spacing_hides_nothing(place):
    assert redact(place.replace("§", PASSWORD)) == place.replace("§", "REDACTED_SECRET_1")


@pytest.mark.parametrize("unseen", "\xad\u200b\u2060\ufeff\u200e")
def test_a_character_of_no_width_may_part_two_words_or_break_one(unseen):
    token = fill("hf_{a34}", Random(0))
    assert redact(f"use{unseen}{token}") == f"use{unseen}REDACTED_SECRET_1"
    assert redact(f"use {token[:12]}{unseen}{token[12:]}") == "use REDACTED_SECRET_1"


@pytest.mark.parametrize("inside", "\f\x85\u2028")
def test_a_rare_line_end_inside_a_value_does_not_hide_it(inside):
    assert redact(f'a\r\npassword="Ab39{inside}xKq77zz"') == 'a\r\npassword="REDACTED_SECRET_1"'


def test_a_users_rules_match_the_text_as_it_reads_and_as_it_is_stored():
    rules = Rules(("Acme Corp", "Big\xa0Deal"), (r"^room (\d+)$", r"desk (\d+)\r\n"), ("Olga\xa0Lind",))
    text = "Acme\u202fCorp\r\nBig Deal\rroom\xa012\r\ndesk 7\r\nAuthor: Olga\xa0Lind\r"
    assert Redactor(rules).text(text) == (
        "REDACTED_TERM_1\r\nREDACTED_TERM_2\rroom\xa0REDACTED_TERM_3\r\ndesk REDACTED_TERM_4\r\nAuthor: Olga\xa0Lind\r"
    )


@pytest.mark.parametrize("line_end", [b"\n", b"\r", b"\r\n"])
def test_a_file_keeps_its_json_lines_and_their_numbers(line_end):
    data = b'{"a": "x\\ry\\n"}\nplain\n\nolga@corp.io\n{"card": 4539148803436467}\n'.replace(b"\n", line_end)
    [(clean, places)] = redact_stream(io.BytesIO(data), Redactor(), "in")
    assert clean == data.replace(b"olga@corp.io", b"REDACTED_EMAIL_1").replace(
        b"4539148803436467", b'"REDACTED_CARD_1"'
    )
    assert places == [(4, "email"), (5, "card-number")]
