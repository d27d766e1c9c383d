"""A case is a request, a project and a way to tell whether it was met. Synthesis and evaluation judge alike."""

from training.cases.answers import is_right_answer
from training.cases.attempts import Attempt, Unattended, attempt, fresh_copy, judge, why_unsound
from training.cases.case import Case, write_files
from training.cases.checks import is_changed_rightly, passes
from training.cases.edits import has_unwanted_edit

__all__ = [
    "Attempt",
    "Case",
    "Unattended",
    "attempt",
    "fresh_copy",
    "has_unwanted_edit",
    "is_changed_rightly",
    "is_right_answer",
    "judge",
    "passes",
    "why_unsound",
    "write_files",
]
