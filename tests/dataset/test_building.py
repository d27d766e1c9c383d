"""The fast paths of a build give what the plain ones would."""

import random
import re
from zlib import crc32

import pytest
from tokenizers import Regex, normalizers, pre_tokenizers

from python_vibe.errors import UserError
from python_vibe.formats.trace import write_traces
from tests.support.projects import contents
from tests.support.tiny import tiny_tokenizer
from tests.support.traces import numbered_session, session, trl_template
from training.dataset import counting, shingles
from training.dataset.counting import TokenCounter
from training.dataset.report import own_share
from training.dataset.splits import Entry, assign
from training.dataset.stats import Size
from training.dataset.workers import lines_of
from training.examples import encode, tokenize

PIECES = [
    *" \n\t\r'_.():=-\x1c\x85\xa0\u2028\u0301\u0338éΣİ中─٣²😀",
    *["  ", "    ", "\n\n", "'s", "'LL", "def", "return", "self", "the", "e", "s", "7", "2024", "x" * 30, "<|im_"],
]


def texts(count, pieces=PIECES):
    generator = random.Random(0)
    return ["".join(generator.choices(pieces, k=generator.randrange(30))) for _ in range(count)]


def tokenizer_like(family):
    """Trained with no splitting, so that a merge waits to cross any place where the counter cuts wrongly."""
    tokenizer = tiny_tokenizer(trl_template("qwen2_5"))
    tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = tokenizer.train_new_from_iterator(texts(500), 2000, show_progress=False)
    backend = tokenizer.backend_tokenizer
    backend.normalizer = normalizers.NFC() if family == "qwen" else None
    if family in ("qwen", "llama"):
        split = pre_tokenizers.Split(Regex(counting._PATTERNS[family == "llama"]), "isolated")
        backend.pre_tokenizer = pre_tokenizers.Sequence([split, backend.pre_tokenizer])
    elif family != "unsplit":
        digits = [pre_tokenizers.Digits(individual_digits=True)] * (family == "smollm")
        last = pre_tokenizers.ByteLevel(add_prefix_space=family == "prefixed")
        backend.pre_tokenizer = pre_tokenizers.Sequence([*digits, last])
    return tokenizer


@pytest.mark.parametrize("family", ["gpt2", "smollm", "qwen", "llama", "prefixed", "unsplit"])
def test_counts_are_exactly_those_of_training(family, monkeypatch):
    monkeypatch.setattr(counting, "_STRETCH", 16)
    monkeypatch.setattr(counting, "_CACHE", 20_000)
    tokenizer = tokenizer_like(family)
    counter = TokenCounter(tokenizer)
    assert counter._by_words == (family not in ("prefixed", "unsplit"))
    samples = texts(400, [*PIECES, "<|im_end|>"])
    assert list(map(counter.count, samples)) == [len(tokenize(text, tokenizer)) for text in samples]
    for start in range(0, 160, 4):
        turns = zip(["user", "assistant"] * 2, samples[start:], strict=False)
        row = {"messages": [{"role": role, "content": text} for role, text in turns]}
        row["messages"][1]["weight"] = start % 8
        example = encode(row, tokenizer)
        assert counter.size(row) == Size(1, len(example.ids), sum(example.mask))


@pytest.mark.parametrize(("letter", "marks"), [(r"\w", True), (r"\w", False), (r"[^\W\d]", False)])
def test_shingles_are_the_hashes_of_the_runs_of_words_wherever_the_text_is_cut(letter, marks, monkeypatch):
    monkeypatch.setattr(shingles, "_STRETCH", 40)
    words, samples = shingles.Words(letter, marks=marks), texts(200)
    for lines in ([], *(samples[start : start + 1 + start % 3] for start in range(0, 200, 2))):
        codes = [crc32(word.encode()) for word in re.findall(f"{letter}+" + r"|\S" * marks, "\n".join(lines).lower())]
        runs = list(zip(codes, codes[1:], codes[2:], strict=False)) or [tuple(codes)]
        assert {n for some in words.shingles(lines, 3) for n in some.tolist()} == {hash(run) % 2**64 for run in runs}


@pytest.fixture
def on_cores(monkeypatch):
    monkeypatch.setattr("training.dataset.build.BYTES_PER_WORKER", 1)
    monkeypatch.setattr("training.dataset.build.BYTES_PER_JOB", 1)
    return lambda count: monkeypatch.setattr("training.dataset.build.cores", lambda: count)


def test_any_number_of_cores_gives_the_same_folder(built, on_cores, tmp_path):
    traces = [numbered_session(n, session=f"s{n % 5}", source=["codex", "pi"][n % 2]) for n in range(12)]
    copy, fork = numbered_session(3), numbered_session(0, session="s0")
    copy.id, fork.id = "copy", "fork"
    fork.messages += [message for n in range(20, 24) for message in numbered_session(n).messages]
    folders = []
    for count in (1, 3):
        on_cores(count)
        stats = built([*traces, copy, fork], valid=0.1, test=0.1)
        folders.append(contents(tmp_path / "out"))
    assert folders[0] == folders[1]
    assert (stats.dropped, stats.sources["codex"].kept, stats.max_length) == ({"near-duplicate": 1}, 6, 4096)
    assert stats.no_loss["repeated by a fork or a copy"]


def test_a_file_that_is_replaced_during_a_build_is_noticed(tmp_path):
    write_traces(tmp_path / "traces.jsonl", [numbered_session(1)])
    (place,) = lines_of(tmp_path / "traces.jsonl")
    write_traces(tmp_path / "traces.jsonl", map(numbered_session, (2, 3)))
    with pytest.raises(UserError, match="changed during the build"):
        place.read()


@pytest.mark.parametrize("projects", [1, 2, 3, 9])
def test_real_sessions_are_in_valid_however_many_synthetic_rows_could_fill_it(projects):
    synthetic = [Entry(f"s{n}", "synthetic", "", f"module{n // 5}", 1) for n in range(500)]
    for seed in range(20):
        generator = random.Random(seed)
        own = [Entry(str(n), "codex", "", f"/srv/{seed}-{n % projects}", generator.randint(1, 30)) for n in range(9)]
        names, unit = assign([*own, *synthetic], {"valid": 0.05, "test": 0.05})
        assert {"train", "valid"} <= set(names[:9])
        places = {(entry.project, name) for entry, name in zip(own, names, strict=False)}
        assert (unit == "project") == (len(places) == projects)


def test_the_summary_says_how_much_of_the_learned_text_is_the_users(built):
    chat = session(source="synthetic")
    stats = built([numbered_session(1, source="codex"), chat], weights={"codex": 2})
    own, total = stats.sources["codex"].train_supervised_tokens, stats.splits["train"].supervised_tokens
    assert 0 < own < total
    assert own_share(stats).startswith(f"{own / total:.1%} of the text that the model learns is from your own sessions")
    assert own_share(built([chat])).startswith("None")
