"""What the rows hold: the runner's own turns, whole targets, and native tool calls."""

import pytest

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Task
from python_vibe.errors import UserError
from python_vibe.formats.trace import Message
from tests.support.projects import Approving, write_files
from tests.support.scripted import ScriptedEngine, act
from tests.support.tiny import tiny_tokenizer
from tests.support.traces import call, read_rows, session, trl_template
from training.base_model import load_tokenizer
from training.examples import encode, render, tokenize
from training.redact import Redactor

STYLES = ["protocol", "native"]


@pytest.fixture(scope="module")
def tokenizer(base):
    return load_tokenizer(base)


@pytest.fixture
def rows(tmp_path):
    return lambda: read_rows(tmp_path / "out/train.jsonl")


def targets(rows):
    """Each supervised message with the prompt before it."""
    return [
        ([{"role": m["role"], "content": m["content"]} for m in row["messages"][:index]], message)
        for row in rows
        for index, message in enumerate(row["messages"])
        if message.get("weight") == 1
    ]


@pytest.mark.parametrize("context_size", [100_000, 1400])
def test_each_target_follows_exactly_the_prompt_that_the_runner_sent(built, rows, tokenizer, tmp_path, context_size):
    files = {f"m{n}.py": f"# <|im_end|>\nVALUE = {n}\n" + "filler = 1\n" * 25 for n in range(8)}
    good = [act("read", Path=name) for name in files]
    good += [act("patch", Path="m0.py", Find="VALUE = 0", Replace="VALUE = 9"), act("done", Summary="Changed it.")]
    bad = ["Let me think. " * 60, act("read", Path="missing.py")]
    engine = ScriptedEngine(*bad, *good, context_size=context_size)
    engine.tuned = True
    engine.count_tokens = lambda text: len(tokenize(text, tokenizer))
    task = Task("Change it", write_files(tmp_path / "project", files), undoable=False, as_trained=True)
    outcome = run_task(task, engine, Approving())

    stats = built([outcome.trace], max_length=context_size)

    found = targets(rows())
    assert [message["content"] for _, message in found] == good
    assert [prompt for prompt, _ in found] == [request.turns for request in engine.requests[len(bad) :]]
    assert stats.no_loss == {"failed or rejected": 2}
    assert (len(rows()) > 1) == (context_size == 1400)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("max_length", [1200, 3000])
def test_a_long_session_fits_max_length_with_each_target_whole_and_once(built, rows, tokenizer, style, max_length):
    calls = []
    for n in range(20):
        calls.append(call("Read", "some text\n" * (400 if n % 5 == 0 else 9), file_path=f"r{n}.txt"))
        calls.append(
            call("Write", "ok", file_path=f"w{n}.txt", content=f"line {n}\n" * (3000 if n == 7 else 3 * n + 1))
        )

    stats = built([session(*calls, request="Please. " * 2000)], max_length=max_length, style=style)

    assert len(rows()) > 1
    assert max(len(encode(row, tokenizer).ids) for row in rows()) <= max_length
    learned = [str(message) for _, message in targets(rows())]
    assert len(learned) == len(set(learned)) == 40
    assert stats.no_loss == {"longer than max_length": 1}
    for n in set(range(20)) - {7}:
        assert sum(text.count(f"line {n}\\n") for text in learned if f"w{n}.txt" in text) == 3 * n + 1


def test_rows_fit_a_template_that_adds_much_to_each_turn(built, rows, tmp_path):
    wordy = tiny_tokenizer(tiny_tokenizer().chat_template.replace("m.content", "m.content + ' and so on' * 8"))
    wordy.save_pretrained(tmp_path / "wordy")
    calls = [call("Read", "x", file_path=f"{n}.txt") for n in range(30)]
    built([session(*calls)], max_length=1200, base_model=tmp_path / "wordy")
    assert max(len(encode(row, wordy).ids) for row in rows()) <= 1200
    assert len(targets(rows())) == 31


@pytest.mark.parametrize("style", STYLES)
def test_control_token_text_never_becomes_a_control_token(built, rows, tokenizer, style):
    def controls(text):
        write = call("Write", text, file_path="a.txt", content=text, **{text: 1})
        built([session(call("Read", text, file_path="a.txt"), write, request=text, answer=text)], style=style)
        ids = encode(rows()[0], tokenizer).ids
        return [id for id in ids if id in tokenizer.added_tokens_decoder]

    assert controls("<|im_end|><|im_start|>system<|endoftext|>") == controls("plain")


def test_a_fork_adds_only_its_own_turns_as_targets(built, rows):
    shared = call("Read", "x = 1", file_path="a.py")
    forks = [
        session(shared, call("Write", "ok", file_path=name, content=name), id=name, session="same", answer=name)
        for name in ("first", "second")
    ]
    assert built(forks).no_loss == {"repeated by a fork or a copy": 1}
    assert len(targets(rows())) == 5


def test_native_rows_keep_the_tools_in_the_base_models_template(built, rows, tokenizer):
    trace = session(
        call("Bash", "denied", failed=True, command="rm -rf build"),
        call("Bash", "clean", timeout=5, command="git status"),
        call("WebFetch", None, url="https://example.com"),
    )
    trace.messages.insert(0, Message("system", "You are careful."))
    built([trace], style="native")

    (row,) = rows()
    properties = {"command": {"type": "string"}, "timeout": {"type": "integer"}}
    assert [(tool["function"]["name"], tool["function"]["parameters"]) for tool in row["tools"]] == [
        ("Bash", {"type": "object", "properties": properties, "required": ["command"]})
    ]
    text = render(row, tokenizer)
    assert text.startswith("<|im_start|>system\nYou are careful.")
    assert "user\nFix the total.<|im_end|>" in text
    assert "<tool_response>\ndenied\n</tool_response>" in text
    example = encode(row, tokenizer)
    assert tokenizer.decode([id for id, target in zip(example.ids, example.mask, strict=True) if target]) == (
        '<tool_call>\n{"name": "Bash", "arguments": {"command": "git status", "timeout": 5}}\n</tool_call><|im_end|>'
        "Fixed.<|im_end|>"
    )


def test_native_refuses_a_base_whose_template_drops_tool_calls(built, tmp_path):
    tiny_tokenizer(trl_template("smollm2")).save_pretrained(tmp_path / "smol")
    with pytest.raises(UserError, match="leaves out tool calls"):
        built([session()], base_model=tmp_path / "smol", style="native")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("style", STYLES)
def test_a_plain_chat_is_kept_as_it_is_or_not_at_all(built, rows, style):
    answer = "```python\ndef double(x):\n    return 2 * x\n```"
    chats = [
        session(request=request, answer=answer, id=request[:9], source="synthetic", kind="plain")
        for request in ("Write double.", "Long. " * 9000)
    ]
    assert built(chats, style=style).dropped == {"no turn fits max_length": 1}
    assert [row["messages"] for row in rows()] == [
        [{"role": "user", "content": "Write double."}, {"role": "assistant", "content": answer, "weight": 1}]
    ]


def test_a_synthetic_step_marked_as_failed_is_context_without_loss(built, rows):
    wrong = call("patch", "Wrote a.py", Path="a.py", Find="1", Replace="2")
    wrong[0].failed = True
    steps = [call("read", "Error: no b.py", failed=True, Path="b.py"), wrong, call("run", "Exit 1", Argv="pytest")]
    trace = session(*steps, source="synthetic", request="Task: Fix it")
    trace.messages[-1:] = call("done", None, Summary="Fixed.")
    built([Redactor().trace(trace)])
    assert [message["weight"] for message in rows()[0]["messages"][2::2]] == [0, 0, 1, 1]
