import pytest

from python_vibe.engines.base import Request
from python_vibe.engines.limits import estimate_tokens
from python_vibe.engines.stream import Stream
from python_vibe.formats import protocol
from tests.support.real import REPO, smol_folder


def streamed(text, step, **options):
    pieces = []
    stream = Stream(Request([], **options), pieces.append)
    any(stream.add(text[at : at + step]) for at in range(0, len(text), step))
    result = stream.finish()
    assert "".join(pieces) == result
    return result


@pytest.mark.parametrize("step", [1, 3, 1000])
def test_a_reply_goes_on_after_its_first_action_until_it_goes_round(step):
    read, run = "Action: read\nPath: a.py\n", "Action: run\nArgv: pytest\n"
    several = f"{run}{read}{run}Action: map\n{run}"
    assert streamed(several, step, action=True) == several
    assert len(streamed((read + run) * 99, step, action=True)) < 150 + step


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


@pytest.mark.parametrize("unit", ["a", "lexers/", "".join(f"line {number}\n" for number in range(24))])
def test_only_an_action_that_loops_is_ended(unit):
    text = f"Action: done\nSummary: {unit * (3000 // len(unit))}"
    assert 600 < len(streamed(text, 3, action=True)) < 630
    assert streamed(text, 3) == text
