"""The text of tests for an exercise."""

from collections.abc import Sequence

from training.synth.exercises.trials import Example


def import_line(module: str, name: str) -> str:
    return f"from {module} import {name}"


def asserting(name: str, examples: Sequence[Example]) -> str:
    return f"def test_{name.lstrip('_')}():\n" + "\n".join(f"    assert {example}" for example in examples)


def file_of_tests(module: str, name: str, examples: Sequence[Example]) -> str:
    return f"{import_line(module, name)}\n\n\n{asserting(name, examples)}\n"


def telling(examples: Sequence[Example], count: int) -> list[Example]:
    """Short examples with different results, first those that are neither empty, zero nor just an argument."""
    dull = ("0", "[]", "None", '""', "False", "0.0")
    ranked = sorted(
        examples, key=lambda example: (example.result in (*dull, *example.arguments), len(str(example)) // 12)
    )
    first_of = {example.result: example for example in reversed(ranked)}
    return [example for example in ranked if first_of[example.result] == example][:count]
