"""No harness: the project and the request in one prompt, and the reply read as kindly as a person would."""

import re
from collections.abc import Iterator

from python_vibe.engines.base import Engine
from python_vibe.formats.context import REPLY_TOKENS, clip, prompt_budget
from python_vibe.formats.prompt import turn
from python_vibe.formats.protocol import fenced
from python_vibe.project.text import unified_diff
from training.cases import Case, judge
from training.evaluate.methods.chat import Chat
from training.evaluate.methods.pasting import readings
from training.evaluate.results import Result

# Beyond the files that the reference changes, which are always shown.
MAX_PROJECT_TOKENS = 700
ANSWER_TOKENS = 100
_ANSWER = "Answer in one or two sentences. If there is no such thing in the project, say so."
_CHANGE = (
    "Reply with the changed or new code only: each file's path, then a code block. "
    "If the request is unclear or cannot be done, ask a question instead."
)


def solve(case: Case, engine: Engine, max_steps: int) -> Result:
    room = min(MAX_PROJECT_TOKENS, prompt_budget(engine.context_size) // 2)
    prompt = "\n\n".join([*_shown(case, engine, room), case.request, _ANSWER if case.answer else _CHANGE])
    chat = Chat(engine)
    text = chat.ask([turn("user", prompt)], ANSWER_TOKENS if case.answer else REPLY_TOKENS).text
    candidates = [] if case.answer else readings(text, case.files, case.request)
    stop = "asked" if not case.answer and not candidates and "?" in text else "done"
    judged = [(judge(case, after, stop, text), after) for after in candidates or [case.files]]
    (solved, unwanted), after = max(judged, key=lambda pair: (pair[0].solved, not pair[0].unwanted_edit))
    changed = [path for path in after if after[path] != case.files.get(path)]
    return chat.result(
        case,
        solved=solved,
        false_claim=stop == "done" and not solved,
        unwanted_edit=unwanted,
        parsed=int(bool(case.answer or candidates or stop == "asked")),
        stop=stop,
        summary=text if case.answer else "",
        diff="".join(unified_diff(path, case.files.get(path), after[path]) for path in changed),
    )


def _shown(case: Case, engine: Engine, room: int) -> Iterator[str]:
    """The files that a person would paste: those to be changed, then those that share rare words with the request."""
    files = {path: text for path, text in case.files.items() if text.strip() and path.startswith(case.scope)}
    words = {path: set(re.findall(r"\w+", f"{path} {text}")) for path, text in files.items()}
    asked = set(re.findall(r"\w+", case.request))
    weight = {word: 1 / found**2 for word in asked if (found := sum(word in known for known in words.values()))}
    relevance = {path: sum(weight[word] for word in sorted(asked & words[path])) for path in files}
    chosen: dict[str, str] = {}
    for path in sorted(files, key=lambda path: (path not in case.solution, -relevance[path])):
        lines = files[path].splitlines()
        body = "\n".join(f"{number}| {line}" if case.answer else line for number, line in enumerate(lines, 1))
        if (cost := engine.count_tokens(body)) <= room or path in case.solution or not chosen:
            chosen[path] = f"{path}\n{fenced(clip(body, engine.context_size // 2, engine.count_tokens))}"
            room -= cost
    return (chosen[path] for path in sorted(chosen))
