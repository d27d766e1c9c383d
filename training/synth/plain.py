"""Plain requests for code, with no actions. They keep a tuned model able to answer outside the runner."""

from python_vibe.formats.trace import Message
from training.synth.draw import Draw, NoTask
from training.synth.exercises.exercise import module_text

KIND = "plain"
WORDINGS = (
    "(Write|Give me) a Python function {signature} that returns {returns}.",
    "How do I get {returns} in Python? Call the function {signature}.",
    "Python: {signature}, returning {returns}",
    "(Fill in|Finish|Implement) this function:\n\n```python\n{opening}\n```",
    "Write the body:\n\n{opening}",
    "Code for {returns}, as {signature}?",
    "(Define|Implement) {signature}. It (returns|gives|should return) {returns}.",
    "I need {returns}. Write it as {signature}.",
    "Show me {signature}, for {returns}.",
    "{signature} should give {returns}. (What is|Write) its code.",
)


def chat(draw: Draw) -> tuple[list[Message], str]:
    """The messages, and the origin of their code, which has been run."""
    exercise = draw.exercise()
    if exercise.code == exercise.bare:
        raise NoTask
    draw.trial(exercise)
    opening = "\n".join(exercise.code.split("\n")[:2])
    request = draw.word(WORDINGS, signature=exercise.signature, returns=exercise.returns, opening=opening)
    return [Message("user", request), Message("assistant", f"```python\n{module_text([exercise])}```")], exercise.origin
