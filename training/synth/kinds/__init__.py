"""Task kinds. Each module's `lesson` draws a task and its script, or raises NoTask."""

from collections.abc import Callable

from training.synth.draw import Draw
from training.synth.kinds import (
    add_function,
    constant,
    explain,
    locate,
    logic,
    missing,
    missing_import,
    misspelt,
    rename,
    review,
    small_script,
    vague,
    write_test,
)
from training.synth.script import Lesson

KINDS: dict[str, Callable[[Draw], Lesson]] = {
    "locate": locate.lesson,
    "explain": explain.lesson,
    "constant": constant.lesson,
    "misspelt": misspelt.lesson,
    "import": missing_import.lesson,
    "logic": logic.lesson,
    "rename": rename.lesson,
    "add-function": add_function.lesson,
    "write-test": write_test.lesson,
    "script": small_script.lesson,
    "review": review.lesson,
    "vague": vague.lesson,
    "missing": missing.lesson,
}
