import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from python_vibe.engines.base import Request
from python_vibe.engines.limits import estimate_tokens
from python_vibe.engines.stream import Stream
from python_vibe.formats import protocol
from python_vibe.formats.protocol import ProtocolError, parse
from tests.support.real import REPO, smol_folder


def streamed(text, step, **options):
    pieces = []
    stream = Stream(Request([], **options), pieces.append)
    any(stream.add(text[at : at + step]) for at in range(0, len(text), step))
    result = stream.finish()
    assert "".join(pieces) == result
    return result


@pytest.mark.parametrize("step", [1, 3, 1000])
@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        ("Action: glob\nPattern: *.py", "\nResult: a.py\n"),
        ("Let me look.\n**Action:** read\n**Path:** a.py\nLines: 1-5", "\nThe file holds\n"),
        ("Action: read\nPath: a.py", "\nThe file holds\nx = 1\n"),
        ("Action: map", "\nAction: done\nSummary: all\n"),
        ("Action: patch\nPath: a\nFind:\n```\nAction: x\n```\nReplace:\n```\n\ny\n```", "\nDone.\n"),
        ("Action: done\nSummary: Two things:\n\n- one\n- two", "\nAction: map\n"),
        ("Action: edit\nPath: a\nContent:\nx = 1\n\ny = 2", "\nAction: done\n"),
        ("Action: done\nSummary: Call it so:\n```python\nf()\n```\nThat is all.", ""),
        ("Action: glob the sources\nPattern: *.py", "\nmore\n"),
        ("No action here.\nNone at all.\n", ""),
    ],
)
def test_a_reply_ends_with_its_first_action(kept, dropped, step):
    assert streamed(kept + dropped, step, action=True) == kept


LINES = ["Action: patch", "Action: done", "Action: edit", "Path: a", "Find:", "Replace:", "Content:", "Summary: s"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*LINES, "```", "```", "x = 1", ""]), max_size=14), st.integers(1, 9))
def test_stopping_early_never_changes_the_action(lines, step):
    text = "\n".join(["Action: edit", "Path: b", "Content:", *lines]) + "\n"
    try:
        whole = parse(text)
    except ProtocolError:
        return
    assert parse(streamed(text, step, action=True)) == whole


@pytest.mark.parametrize("step", [1, 2, 100])
def test_a_stop_string_is_never_sent_even_in_parts(step):
    assert streamed("one EN two END three", step, stop=("three", "END")) == "one EN two "
    assert streamed("ends in EN", step, stop=("END",)) == "ends in EN"


def test_the_estimate_is_high_but_not_wasteful():
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(smol_folder() / "tokenizer.json"))
    code = (REPO / protocol.__file__).read_text()
    for text in (code, protocol.__doc__ * 9, str(list(range(500))), "这是一个测试文件。" * 40, code.encode().hex()):
        assert estimate_tokens(text) >= len(tokenizer.encode(text).ids)
    assert estimate_tokens(code) < 1.35 * len(tokenizer.encode(code).ids)


def test_a_reply_of_very_many_lines_is_not_parsed_again_for_each():
    text = "Action: edit\nPath: a\nContent:\n```\n" + "".join(f"{number}\n" for number in range(50_000)) + "```"
    assert parse(streamed(f"{text}\nAction: map\n", 50, action=True)) == parse(text)


@pytest.mark.parametrize("unit", ["a", "lexers/", "".join(f"line {number}\n" for number in range(24))])
def test_only_an_action_that_loops_is_ended(unit):
    text = f"Action: done\nSummary: {unit * (3000 // len(unit))}"
    assert 600 < len(streamed(text, 3, action=True)) < 630
    assert streamed(text, 3) == text
