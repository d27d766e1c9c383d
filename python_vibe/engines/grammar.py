"""The action protocol as a GBNF grammar, the form that llama.cpp takes."""

from python_vibe.formats.prompt import MAX_NOTE, NOTE
from python_vibe.formats.protocol import ACTIONS, CODE_FIELDS, Signature

FENCES = range(3, 9)
_VALUES = r"""
rest ::= [^\n]*
line ::= " " [^ \t\r\n] rest | "\n" block
prose ::= (" " [^ \t\r\n] | "\n" [^` \t\r\n]) .* | "\n" block
code ::= "\n" block
language ::= [a-zA-Z0-9+-]{1,16}
"""


def action_grammar(barred: tuple[str, ...] = (), *, open_ended: bool = False, note: bool = False) -> str:
    """One action as `protocol.render` writes it. A fence may also name a language, and a summary run on unfenced.

    With `open_ended`, anything may follow: more actions, or the rest of a file that has a fence of its own.
    With `note`, one short line may come first.
    """
    actions = " | ".join(f'"{name}" {_fields(signature)}' for name, signature in ACTIONS.items() if name not in barred)
    blocks = " | ".join(f'"{"`" * width}" language? body{width}' for width in FENCES)
    end = '("\\n" .*)?' if open_ended else '"\\n"?'
    start = f'("{NOTE}" [^\\n]{{1,{MAX_NOTE}}} "\\n")? ' if note else ""
    return f'root ::= {start}"Action: " ({actions}) {end}\nblock ::= {blocks}{_VALUES}' + "".join(map(_body, FENCES))


def _fields(signature: Signature) -> str:
    forms = (
        " ".join(
            _field(label) if label in needed else f"({_field(label)})?"
            for label in signature.fields
            if label in needed or not any(label in other for other in signature.required)
        )
        for needed in signature.required
    )
    return f"({' | '.join(forms)})"


def _field(label: str) -> str:
    return f'"\\n{label}:" ' + ("code" if label in CODE_FIELDS else "prose" if label == "Summary" else "line")


def _body(width: int) -> str:
    """The rest of a block after its opening. As in the parser, a fence that names a language opens an inner one."""
    fence = f'"{"`" * width}"'
    line = rf'"`"{{0,{width - 1}}} ([^`\n] rest)? | {fence} ("`" rest | language body{width})'
    return rf'body{width} ::= "\n" (({line}) "\n")* {fence}' + "\n"
