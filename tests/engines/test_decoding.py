"""The decoding loop and the grammar on a real vocabulary, with logits that ask for a chosen reply."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from python_vibe.engines.base import Request
from python_vibe.engines.local.engine import LocalEngine
from python_vibe.engines.local.model import Model
from python_vibe.formats.prompt import SYSTEM, SYSTEM_WITH_NOTES, turn
from python_vibe.formats.protocol import ACTIONS, Action, parse, render
from tests.support.scripted import act

CODE = "\n".join(f"def step_{name}(value):\n    return value + len('{name}')" for name in ACTIONS)


class Reciter(Model):
    """Wants to say `reply`, and counts the work that it is asked for."""

    def __init__(self, real, reply=""):
        super().__init__()
        self.vocabulary, self.context_size, self.action_constraint = real.vocabulary, 8192, real.action_constraint
        self.reply, self.held, self.passes = reply, [], []

    def close(self):
        pass

    def _rewind(self, keep):
        del self.held[keep:]
        return keep

    def _read(self, tokens, rows):
        self.held += tokens
        self.passes.append(len(tokens))
        header = self.vocabulary.encode("<|im_start|>assistant\n")
        starts = [at + len(header) for at in range(len(self.held)) if self.held[at : at + len(header)] == header]
        wanted = self.vocabulary.encode(self.reply)
        logits = np.zeros((rows, self.vocabulary.size))
        for row in range(rows if starts else 0):
            said = self.held[starts[0] : len(self.held) - rows + row + 1]
            on_course = said == wanted[: len(said)] and len(said) < len(wanted)
            logits[row, wanted[len(said)] if on_course else self.vocabulary.end] = 1
        return logits


def recite(model, turns, **options):
    return LocalEngine("reciter", model).generate(Request(turns, max_tokens=4000, **options))


@st.composite
def actions(draw):
    name = draw(st.sampled_from(list(ACTIONS)))
    signature = ACTIONS[name]
    needed = draw(st.sampled_from(signature.required))
    optional = [label for label in signature.fields if not any(label in form for form in signature.required)]
    bits = st.sampled_from(["x", " ", "    ", "\n", "`", "```", "Path: a", "Action: map", "é", "#", "return 1"])
    labels = [*needed, *optional[: draw(st.integers(0, 1))]]
    return Action(name, {label: "".join(draw(st.lists(bits, max_size=5))) for label in labels})


@settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(action=actions())
def test_the_grammar_and_forced_tokens_let_any_written_action_through_in_its_natural_tokens(embedded, action):
    text = render(action)
    reply = recite(Reciter(embedded.model, text), [turn("user", "go")], action=True)
    assert (reply.text, reply.cut_off) == (text, False)


def test_what_the_grammar_forces_takes_no_pass_of_its_own(embedded):
    free, held = (Reciter(embedded.model, act("patch", Path="q", Find="w", Replace="z")) for _ in range(2))
    free.rewinds = held.rewinds = False
    assert recite(free, [turn("user", "go")]).text == recite(held, [turn("user", "go")], action=True).text
    assert len(held.passes) <= len(free.passes) - 6


@pytest.mark.parametrize("tuned", [True, False])
def test_only_an_untuned_model_may_go_on_after_its_action(embedded, tuned):
    embedded.model.tuned = tuned
    first, more = "Action: read\nPath: a.py", "\nAnd then:\nAction: map"
    reply = recite(Reciter(embedded.model, first + more), [turn("user", "go")], action=True)
    assert reply.text.strip() == first + more * (not tuned)


@pytest.mark.parametrize("system", [SYSTEM, SYSTEM_WITH_NOTES])
def test_the_grammar_allows_a_note_only_under_the_system_prompt_that_does(embedded, system):
    text = "Note: The rate is in a.py.\nAction: read\nPath: a.py"
    reply = recite(Reciter(embedded.model, text), [turn("system", system), turn("user", "go")], action=True)
    assert reply.text == text if system == SYSTEM_WITH_NOTES else reply.text.startswith("Action: ")


def test_a_fence_may_name_its_language_and_a_summary_may_run_on(embedded):
    nested = "Action: edit\nPath: a.md\nContent:\n```md\nRun:\n```sh\nmake\n```\nThen stop.\n```"
    for text in (nested, "Action: done\nSummary: Two:\n- a\n```python\nx = 1\n```\n- b"):
        assert parse(recite(Reciter(embedded.model, text), [turn("user", "go")], action=True).text) == parse(text)


@pytest.mark.parametrize("action", [False, True])
def test_copying_from_the_prompt_takes_few_passes_and_changes_nothing(embedded, action):
    model = Reciter(embedded.model, act("edit", Path="a.py", Content=CODE.replace("'read'", "'write'")))
    reply = recite(model, [turn("user", CODE)], action=action)
    assert reply.text == model.reply
    assert len(model.passes) < reply.output_tokens / 5


def test_the_next_turn_reads_only_what_is_new(embedded):
    model, turns = Reciter(embedded.model, "ok"), [turn("system", CODE), turn("user", "go")]
    first = recite(model, turns)
    for later in ([*turns, turn("assistant", "ok"), turn("user", "again")], [turns[0], turn("user", "other task")]):
        model.passes.clear()
        recite(model, later)
        assert model.passes[0] < first.prompt_tokens / 5


def test_each_patch_after_a_search_takes_few_passes(embedded):
    lines = {"a.py": "def step_read(value, other):", "b.py": "return step_read(value, len(other))"}
    hits = "\n".join(f"{path}:1: {line}" for path, line in lines.items())
    history = ["Task: rename step_read", act("grep", Query="step_read"), hits]
    for path, line in lines.items():
        model = Reciter(embedded.model, act("patch", Path=path, Find=line, Replace=line.replace("step_", "")))
        # Reciter looks for the first assistant turn, so the earlier ones go in under another role.
        reply = recite(model, [turn("user", text) for text in history], action=True)
        assert reply.text == model.reply and len(model.passes) < reply.output_tokens / 4
        history += [reply.text, f"Wrote {path}"]


def test_a_barred_action_cannot_be_written(embedded):
    barred = tuple(name for name in ACTIONS if name != "map")
    reply = recite(Reciter(embedded.model, act("done", Summary="x")), [turn("user", "go")], action=True, barred=barred)
    assert reply.text.strip() == "Action: map"


@pytest.mark.parametrize(("factor", "unsure"), [(0, False), (0.99, False), (1.01, True)])
def test_a_reply_is_unsure_if_a_token_is_less_likely_than_the_model_records(embedded, factor, unsure):
    model = Reciter(embedded.model, act("done", Summary="yes"))
    model.min_confidence = factor * np.e / (np.e + model.vocabulary.size - 1)
    assert recite(model, [turn("user", "go")], action=True).unsure == unsure
