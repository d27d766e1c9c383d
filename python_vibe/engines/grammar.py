"""The action protocol as a GBNF grammar, the form that llama.cpp takes."""

from python_vibe.formats.protocol import ACTIONS, CODE_FIELDS, Signature

FENCES = range(3, 9)
_VALUES = r"""
rest ::= [^\n]*
start ::= "`"? [^` \t\r\n]
line ::= " " start rest | "\n" block
prose ::= [ \n] start .* | "\n" block
code ::= "\n" block
language ::= [a-z]{0,12} "\n"
"""


def action_grammar() -> str:
    """One action as `protocol.render` writes it. A fence may also name a language, and a summary run on unfenced."""
    actions = " | ".join(f'"{name}" {_fields(signature)}' for name, signature in ACTIONS.items())
    blocks = " | ".join(map(_block, FENCES))
    return f'root ::= "Action: " ({actions}) "\\n"?\nblock ::= {blocks}{_VALUES}'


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


def _block(width: int) -> str:
    fence = f'"{"`" * width}"'
    other_line = rf'("`"{{0,{width - 1}}} ([^`\n] rest)? | {fence} [^ \t\r\n] rest) "\n"'
    return f"{fence} language ({other_line})* {fence}"
