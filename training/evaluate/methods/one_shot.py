"""No harness: the code and the request in one prompt, and the reply read as kindly as a person would."""

from python_vibe.engines.base import Engine
from python_vibe.formats.context import REPLY_TOKENS
from python_vibe.formats.prompt import turn
from python_vibe.project.text import unified_diff
from training.cases import Case, judge
from training.evaluate.methods.chat import Chat
from training.evaluate.methods.excerpts import excerpts
from training.evaluate.methods.pasting import readings
from training.evaluate.results import Result

ANSWER_TOKENS = 100
_ANSWER = "Answer in one or two sentences. If there is no such thing in the project, say so."
_CHANGE = (
    "Reply with the changed or new code only: each file's path, then a code block. "
    "If the request is unclear or cannot be done, ask a question instead."
)


def solve(case: Case, engine: Engine, max_steps: int) -> Result:
    prompt = "\n\n".join([*excerpts(case), case.request, _ANSWER if case.answer else _CHANGE])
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
