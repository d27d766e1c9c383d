"""Telling where a word that was learned as an account or a password is a name in code, which must stay."""

import string
from collections.abc import Iterator, Sequence
from functools import lru_cache

from python_vibe.secrets.scanner import EDGE, compiled
from training.redact.accounts import follows_home
from training.redact.recurrence import Known

Occurrence = tuple[int, int, Known]

_CONTEXT = 160
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_"
# Each pattern is matched against a line in which § stands for the name, after any number that a tool gave the line.
_LINE_START = r"^(?:[\w./-]+[:-](?=\d))?(?:\s*\d+(?:[\t→:-]| \| ?|\s))?[-+>]*\s*"
_START = rf"(?:{_LINE_START}|[;\"'`] ?)"
_DOTTED = r"(?:[\w.]*\.)?§(?:\.[\w.]*)?"
_END = r"\s*(?:$|[;#\"'`])"
# These make it a name wherever it stands in the text.
_DEFINES = rf"""(?x){_START}(?:
    from[ ]{_DOTTED}[ ]import[ ]
  | (?:from[ ][\w.]+[ ])?import[ ]\(?(?:[\w.]+(?:,[ ]?|[ ]as[ ]))*{_DOTTED}(?:(?:,[ ]?|[ ]as[ ])[\w.]+)*\)?{_END}
  | (?:async[ ])?(?:def|class|function|func|fn)[ ]§[(:\[]
  | (?:async[ ])?def[ ]\w+\((?:[^"']*,[ ]?)?\**§[,:=)]
  | (?:(?:const|let|var)[ ]|self\.|cls\.|(?:\w+,[ ])*)§(?:,[ ]\w+)*(?::[ ][\w.\[\], |]+)?[ ][-+*|]?=[ ]\S
  | (?:async[ ])?for[ ](?:\w+,[ ])*§(?:,[ ]\w+)*[ ]in[ ].*:$
  | (?:with|except)[ ].*[ ]as[ ]§:
)|No[ ]module[ ]named[ ]'{_DOTTED}'|(?:site|dist)-packages/§/
|\b(?:pip3?[ ]install|uv[ ]add)(?:[ ][\w\[\]=.-]+)*[ ]§(?![/@.])
|\bpython3?[ ]-m[ ]§|(?:^|["'\s])§(?:\[\w+\])?[<>=~]=\d"""
# A longer name that holds the word, beside the punctuation of code. A file's name is none.
_COMPOUND = r"""[$\[({.=]["']?§(?![./]\w)|(?<![/\\-])§(?:["']?[\])}]|[=(\[]|["']:)|["']§["']"""
# These show a name only in that place, and only outside strings and comments.
_USES = rf"""(?x)
    §(?:\.\w+)*(?:\((?!uid=|s\))|\[[^\s\d]|\[\d+[\]:][^:]|\[\d+\]$)
  | (?:\b(?:self|cls)|[)\]])\.(?:\w+\.)*§
  | (?:\b[A-Za-z_]\w*\(|\w\[)(?:[^()]*(?:,[ ]|[=(\[*]|[ ]in[ ]))?{_DOTTED}
    (?:[,=\]]|\)(?!:[ ]\w)|[ ](?:if|for|[-+*/%<>=]+)[ ])
  | {_LINE_START}(?:(?:return|yield|assert|raise|await|del)[ ](?:\S+[ ](?:[-+*/%<>=!]+|in|and|or)[ ])*|@(?=\S+\.|\S+\())
    {_DOTTED}(?![ ](?!(?:if|in|is|and|or|not|for)\b)[a-z])
  | {_START}(?:if|elif|while|for|with)[ ](?:.*[ (])?{_DOTTED}(?:[ )].*)?:$
  | {_START}[a-z_][\w.\[\]]*[ ][-+*|]?=[ ](?:(?:.*[ (\[{{]|\w+\.){_DOTTED}|§(?:\.\w+|[ ][-+*/%]|[ ](?:if|or|and)[ ]))
"""


def outside_code(text: str, occurrences: Sequence[Occurrence]) -> Iterator[Occurrence]:
    """The occurrences that are no identifier or import. A home folder is never one."""
    doubtful: list[tuple[Occurrence, str]] = []
    names: set[str] = set()
    for occurrence in occurrences:
        start, end, value = occurrence
        if not value.is_word or follows_home(text, start):
            yield occurrence
        elif text[start:end] not in names:
            before, name, after = _around(text, start, end)
            line = f"{before.replace('§', ' ')}§{after.replace('§', ' ')}"
            if name in names or _shows(_DEFINES, line) or (len(name) > end - start + 2 and _shows(_COMPOUND, line)):
                names.add(name)
            elif not _is_argument_name(text, start, end) and not (_is_unquoted(before) and _shows(_USES, line)):
                doubtful.append((occurrence, name))
    # Once code shows the word itself, hiding it in prose and paths would only part them from the code.
    yield from (found for found, name in doubtful if name not in names and text[found[0] : found[1]] not in names)


def _around(text: str, start: int, end: int) -> tuple[str, str, str]:
    """The whole identifier at a place, and the rest of its line on either side."""
    before = text[max(start - _CONTEXT, 0) : start].rpartition("\n")[2].rpartition(EDGE)[2]
    after = text[end : end + _CONTEXT].partition("\n")[0].partition(EDGE)[0]
    lead, rest = before.rstrip(_NAME_CHARACTERS), after.lstrip(_NAME_CHARACTERS)
    return lead, text[start - len(before) + len(lead) : end + len(after) - len(rest)], rest.rstrip()


@lru_cache(maxsize=1024)
def _shows(pattern: str, line: str) -> bool:
    return bool(compiled(pattern).search(line))


def _is_argument_name(text: str, start: int, end: int) -> bool:
    """Whether it is in a key of a call's JSON."""
    opens = compiled(r"[{,]\0\w*\Z").search(text, max(start - 40, 0), start)
    return bool(opens and compiled(r"\w*\0:").match(text, end, end + 40))


def _is_unquoted(before: str) -> bool:
    code = compiled(r"\"[^\"]*\"|'[^']*'").sub("", before)
    return not compiled(r"[\"'#]").search(code) or bool(compiled(r"\bf[\"'][^\"']*\{[^{}]*\Z").search(code))
