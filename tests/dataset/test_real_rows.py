"""The rows of 374 public sessions, checked from the files alone with the runner's own parser and rules."""

import re
import tarfile
from collections import Counter
from itertools import pairwise

import pytest

from python_vibe.formats.prompt import SYSTEM, restore
from python_vibe.formats.protocol import parse
from python_vibe.formats.trace import read_traces, write_traces
from python_vibe.safety import allowlist
from tests.support.real import public_samples, smol_folder
from tests.support.traces import read_rows
from training.collect.filters import Filters
from training.collect.reading import Tally, read_log
from training.dataset.build import build
from training.dataset.stats import SPLITS
from training.recipe import Data, Recipe

RESULTS = {
    "run": r"Exit -?\d+(\n|$)",
    "read": r"\S.*(:\d+-\d+( of \d+)?\n| is empty$)",
    "grep": r"No matches$|\S.*:\d+: ",
    "patch": r"Wrote \S",
    "edit": r"Wrote \S",
    "plan": "Go on$",
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """The counts, the rows, the traces' ids by instance, and the table of outcomes."""
    shared, folder = public_samples("python-sessions"), tmp_path_factory.mktemp("corpus")

    def traces():
        for archive in sorted(shared.glob("*.tar.xz")):
            with tarfile.open(archive) as members:
                for member in filter(tarfile.TarInfo.isfile, members):
                    log = folder / member.name.rpartition("/")[2]
                    log.write_bytes(members.extractfile(member).read())
                    yield from (found.trace for found in read_log(log, Filters(), Tally()))
                    log.unlink()

    write_traces(folder / "traces.jsonl", traces())
    data = Data(outcomes=str(shared / "outcomes.tsv"))
    recipe = Recipe(name="real", base_model=str(smol_folder()), data=data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        stats = build([folder / "traces.jsonl"], recipe, folder / "out")
    rows = [row for split in SPLITS for row in read_rows(folder / f"out/{split}.jsonl")]
    ids = {trace.instance: trace.id for trace in read_traces(folder / "traces.jsonl")}
    return stats, rows, ids, [line.split("\t") for line in (shared / "outcomes.tsv").read_text().splitlines()[1:]]


def targets(rows, name):
    """The fields of each learned action of this name, with the turns before it."""
    for row in rows:
        for at, turn in enumerate(row["messages"]):
            if turn.get("weight") == 1 and turn["content"].startswith(f"Action: {name}\n"):
                yield parse(restore(turn["content"])).fields, [restore(t["content"]) for t in row["messages"][1:at]]


def test_the_rows_are_worth_imitating(corpus):
    """One test, so that a run on several processes builds the corpus once."""
    stats, rows, ids, outcomes = corpus
    for check in (check_patches, check_commands, check_turns, check_claims, check_languages):
        check(rows)

    failed = {ids[path.split("/")[-2]] for path, resolved in outcomes if resolved == "false"}
    assert len(failed) == 84
    assert not failed & {row["id"] for row in rows}

    calls = sum(source.calls for source in stats.sources.values())
    translated = sum(source.translated for source in stats.sources.values())
    assert translated + sum(stats.untranslated.values()) == calls
    assert translated > 0.75 * calls
    sizes = stats.splits.values()
    assert sum(size.tokens for size in sizes) < 7 * sum(size.supervised_tokens for size in sizes)


def check_patches(rows):
    patches = [(fields["Find"], before) for fields, before in targets(rows, "patch") if "Find" in fields]
    assert len(patches) > 500
    assert [quoted for quoted, before in patches if not any(quoted in turn for turn in before)] == []


def check_commands(rows):
    lines = [fields["Argv"] for fields, _ in targets(rows, "run")]
    assert all(allowlist.to_argv(line, shell=True) for line in lines)
    impossible = re.compile(r"(?:^|&& |; )(?:gh|curl|docker|git (?:push|commit|pull)|pip install) |/Users/|/testbed\b")
    assert [line for line in lines if impossible.search(re.sub(r"\"[^\"]*\"|'[^']*'", "", line.split("\n")[0]))] == []
    red = Counter(
        result["content"].startswith("Exit 1")
        for row in rows
        for reply, result in pairwise(row["messages"])
        if reply.get("weight") == 1 and re.search(r"Argv: .*(pytest|runtests|reproduce)", reply["content"])
    )
    assert red[True] > 200


def check_turns(rows):
    for row in rows:
        system, first, *rest = row["messages"]
        assert system["content"] == SYSTEM
        assert re.match("(Task|Question): ", first["content"])
        assert "<instructions>" not in first["content"]
        assert [turn["role"] for turn in rest] == [*["assistant", "user"] * (len(rest) // 2), "assistant"]
        for reply, result in zip(rest[::2], rest[1::2], strict=False):
            name = re.match(r"Action: (\w+)", reply["content"])[1]
            assert name in ("read", "grep", "glob", "plan", "ask") or first["content"].startswith("Task: ")
            # The runner's context policy may cut the middle out of the one result that it keeps.
            is_cut = result is rest[1] and "\n[...]\n" in result["content"]
            assert is_cut or re.match(RESULTS.get(name, "."), result["content"]), result["content"][:200]
            assert not re.search("<tool_use_error>|<returncode>|<output_head>|<system-reminder>", result["content"])


def check_claims(rows):
    assert sum(1 for _ in targets([row for row in rows if row["source"] == "mini-swe-agent"], "done")) > 150
    for fields, before in targets(rows, "done"):
        assert not re.search(r"(?i)\b(merged|pushed)\b", fields["Summary"])
        assert before[0].startswith("Question: ") or re.search(r"Wrote |diff --git|\.write", "\n".join(before))
        tests = [result for reply, result in pairwise(before) if re.search("Argv: .*pytest", reply)]
        assert not tests or not re.search(r"\b[1-9]\d* failed", tests[-1]), tests[-1][-200:]


def check_languages(rows):
    paths = [fields["Path"] for name in ("patch", "edit") for fields, _ in targets(rows, name)]
    assert [path for path in paths if path.endswith((".ts", ".tsx", ".js", ".go", ".tf"))] == []
