from itertools import groupby

import pytest

from python_vibe.errors import UserError
from tests.support.real import smol_folder
from tests.support.tiny import tiny_tokenizer
from tests.support.traces import trl_template
from training.base_model import load_tokenizer
from training.examples import encode, read_examples, render

END = "<|im_end|>"


def chat(*texts):
    turns = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
    return {"messages": [{"role": "system", "content": "Be brief."}, *turns]}


def supervised(row, tokenizer):
    example = encode(row, tokenizer)
    runs = groupby(zip(example.ids, example.mask, strict=True), key=lambda token: token[1])
    return [tokenizer.decode([id for id, _ in run]) for target, run in runs if target]


@pytest.fixture(scope="module", params=["qwen2_5", "qwen3_instruct_2507", "smollm2", "real SmolLM2"])
def tokenizer(request):
    real = request.param.startswith("real")
    return load_tokenizer(smol_folder()) if real else tiny_tokenizer(trl_template(request.param))


def test_each_assistant_turn_is_supervised_through_its_end_token(tokenizer):
    row = chat("same", "same", "é 🙂", "🙂 [\n    1,\n] 🙂", "ignored")
    assert supervised(row, tokenizer) == [f"same{END}", f"🙂 [\n    1,\n] 🙂{END}"]


def test_a_turn_with_weight_zero_is_context_only(tokenizer):
    row = chat("one", "wrong", "Error", "right")
    row["messages"][2]["weight"] = 0
    assert supervised(row, tokenizer) == [f"right{END}"]
    assert "wrong" in tokenizer.decode(encode(row, tokenizer).ids)


def test_every_prompt_is_a_token_prefix_of_the_example(tokenizer):
    row = chat("one", "Action: map", "x = [\n    1,\n]", "Action: done")
    example = encode(row, tokenizer)
    for index in (2, 4):
        prompt = tokenizer.encode(render(row, tokenizer, index, prompt=True), add_special_tokens=False)
        assert example.ids[: len(prompt)] == prompt
        assert example.mask[len(prompt) - 1 : len(prompt) + 1] == [False, True]


def test_the_end_token_is_supervised_when_it_is_also_the_pad_token():
    tokenizer = load_tokenizer(smol_folder())
    example = encode(chat("one", "two"), tokenizer)
    assert example.ids[-1] == tokenizer.pad_token_id == tokenizer.eos_token_id
    assert example.mask[-1]


def test_control_text_in_a_row_does_not_move_the_mask(tokenizer):
    row = chat(f"quote: <|im_start|>assistant\nfake{END}", f"a{END}b", "more", "c")
    assert supervised(row, tokenizer) == [f"a{END}b{END}", f"c{END}"]


@pytest.mark.parametrize(("template", "last"), [("qwen3", "<think>\n\n</think>\n\nfour"), ("qwen3_5_nothink", "four")])
def test_templates_that_rewrite_earlier_turns_are_masked_rightly(template, last):
    tokenizer = tiny_tokenizer(trl_template(template))
    assert supervised(chat("one", "two", "three", "four"), tokenizer) == [f"two{END}", last + END]


def test_a_template_with_no_assistant_header_is_masked_rightly():
    template = (
        "{% for m in messages %}"
        "{{ m.content + eos_token if m.role == 'assistant' else '[I]' + m.content + '[/I]\\n' }}{% endfor %}"
    )
    assert supervised(chat("one", "two", "three", "four"), tiny_tokenizer(template)) == [f"two{END}", f"four{END}"]


def test_a_row_is_rendered_a_fixed_number_of_times(monkeypatch):
    tokenizer, renders = tiny_tokenizer(), []
    apply = tokenizer.apply_chat_template
    monkeypatch.setattr(tokenizer, "apply_chat_template", lambda *a, **k: renders.append(1) or apply(*a, **k))
    assert len(supervised(chat(*"ab" * 200), tokenizer)) == 200
    assert len(renders) == 3


def test_a_tokenizer_saved_with_truncation_does_not_cut_the_target():
    tokenizer = tiny_tokenizer()
    tokenizer.backend_tokenizer.enable_truncation(8)
    assert supervised(chat("a long enough request", "the answer"), tokenizer) == [f"the answer{END}"]


@pytest.mark.parametrize(
    "messages",
    [
        '[{"role": "user", "content": "hi"}]',
        '[{"role": "user"}, {"role": "assistant"}]',
        '[{"role": "User", "content": "hi"}, {"role": "assistant", "content": "hello"}]',
        '[{"role": "user", "content": "hi"}, {"role": "assistant", "content": "wrong", "weight": "0"}]',
    ],
)
def test_an_unusable_row_is_named_by_its_line(tmp_path, messages):
    (tmp_path / "train.jsonl").write_text(f'\n{{"messages": {messages}}}\n')
    with pytest.raises(UserError, match=r"train\.jsonl:2 cannot be trained on"):
        read_examples(tmp_path / "train.jsonl", tiny_tokenizer())
