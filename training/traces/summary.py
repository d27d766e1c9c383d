"""What a list says about each trace, and the order in which it says it."""

import re
from dataclasses import dataclass

from python_vibe.formats.trace import Trace
from training.traces.calls import calls_of
from training.traces.languages import main_language

PROMPT_CHARACTERS = 200
_MAX_NESTING = 20
_LINE_OF_ONE_TAG = re.compile(r"^</?[\w-]+>\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Summary:
    id: str
    parent: str
    started: str
    source: str
    project: str
    model: str
    language: str
    calls: int
    prompt: str


def summarise(trace: Trace) -> Summary:
    calls = calls_of(trace)
    facts = (trace.id, trace.parent, trace.started, trace.source, trace.project, trace.model)
    return Summary(*facts, main_language(calls), len(calls), _first_prompt(trace))


def _first_prompt(trace: Trace) -> str:
    prompts = (text for message in trace.messages if message.role == "user" and (text := message.content.strip()))
    opening = next(prompts, "")[: 10 * PROMPT_CHARACTERS]
    return " ".join(_LINE_OF_ONE_TAG.sub("", opening).split())[:PROMPT_CHARACTERS]


def project_name(project: str) -> str:
    """The last part of a working folder."""
    return project.replace("\\", "/").rstrip("/").rpartition("/")[2] or project


def in_order(summaries: list[Summary]) -> list[Summary]:
    """Oldest first, with the parts of a session straight after it."""
    by_id = {summary.id: summary for summary in summaries}

    def ancestry(summary: Summary) -> list[tuple[str, str]]:
        line = [summary]
        while line[-1].parent in by_id and len(line) < _MAX_NESTING:
            line.append(by_id[line[-1].parent])
        return [(one.started, one.id) for one in reversed(line)]

    return sorted(summaries, key=ancestry)
