"""Secrets under a telling header or beside a telling cell, in text tables, CSV, HTML, SQL and nested lists."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, takewhile

from python_vibe.secrets.candidates import candidates, looks_secret
from python_vibe.secrets.names import Hint, hint_of, holds_secret, strongest_hint
from python_vibe.secrets.scanner import Rule, Span, compiled
from python_vibe.secrets.values import MARGIN, TECHNICAL, is_code, is_identifier

_HEADER = (
    r"(?i:pass(?:word|wd|phrase|code)|pwd?|secret|token|credential|(?:api|access|private|secret|license)[_ ]?key"
    r"|(?:client|access)(?:secret|token)|community)"
)
_BARS = "|│┃║┆┬┌"
_LONGEST_ROW, _MOST_COLUMNS = 2000, 24
# A table is given up after this many rows in a row without a secret.
_IDLE_ROWS = 12
_LATER_HEADERS = 3
_RULE_LINE = r"[-=+|:~ \t─-╿]*"
_COLUMN_NAME = r"[^\d\s=(){}\[\];<>][^=(){};<>]{0,40}(?:\([^()]{1,20}\))?|\d{0,3}"
_STRING = r"""'(?:[^'\\\0]|\\.|'')*+'|"(?:[^"\\\0]|\\.)*+"|\0[^\0\n]*+\0"""
_ITEM = rf"""(?:\n{MARGIN}|\s)*+((?:{_STRING}|\((?:{_STRING}|[^()'"\0]|\([^()]*+\))*+\)|[^,()\[\]'"\0])*+)([,)\]])"""
_NEXT_LIST = (
    rf"""(?:\n{MARGIN}|[\s,;:"'\0]|(?i:values|rows|data)\b){{0,80}}+[(\[](?:(?:\n{MARGIN}|\s){{0,80}}+[(\[])?"""
)


def table_rules() -> list[Rule]:
    after = (
        rf"""["`*]{{0,2}}(?: {{0,2}}[{_BARS}─\t]|  [ \w\n]|[,;]["A-Za-z0-9]| \([\w ]{{1,12}}\) {{0,2}}\|"""
        rf"""| ?\n{MARGIN}"""
        r"""(?:[-=]{2}|\d{1,3} | {1,8}\w{1,12}  |\d{1,8}[,;|\t]|(?:\d{1,3}:)?["\w][\w.@-]{0,24}[",;|\t]|\w{1,24}  ))"""
    )
    listed = r"""["'\0](?:, ?["'\0]\w{1,20}["'\0]){0,3}\],\s{0,8}["\0\[]"""
    # Words that mean much else need a plainer table.
    short = (
        rf"(?:[Pp]ass|key)(?:[,|][a-z]{{2,12}}[,|\n]|\n{MARGIN}[\w.@-]{{1,24}}[,|])"
        rf"|(?:Pass|PIN|[Pp]in(?:[_ ]?[Cc]ode)?)(?: {{0,12}}[|\t]|[,;]\w|\n{MARGIN}(?:--|[\w.@-]{{1,24}}[,;|\t]))"
    )
    return [
        Rule("table", rf"\b(?:{_HEADER}(?:{after}|{listed}|</t[hd]>)|{short})", _read_table),
        Rule("table", r"\b(?:INSERT (?:IGNORE |OR \w{4,7} )?INTO|[Ii]nsert [Ii]nto|REPLACE INTO) ", _read_insert),
        Rule("table", r"\) FROM stdin;", _read_copy),
    ]


def _read_table(text: str, at: int) -> list[Span]:
    if compiled(r"[\w -]{2,16}</t").match(text, at):
        return _read_html(text, at)
    return read_column(text, at) or _read_lists(text, at)


def read_column(text: str, at: int) -> list[Span]:
    """The secrets that the cell at `at` announces: in the next cell, or else in the rows below."""
    start, end = _line_around(text, at)
    separator = _separator(text[start:end])
    cells = _cells(text, start, end, separator)
    column = next((index for index, (first, last) in enumerate(cells) if first <= at < last), None)
    if column is None or len(cells) < 2 or not _is_name(text, cells[column]):
        return []
    hint = _hint_of_column(text[slice(*cells[column])])
    if not hint:
        return []
    # Single spaces part the words of a sentence.
    in_sentence = separator == " " and not text.startswith("  ", cells[column][1])
    if not in_sentence and (beside := _secrets(text, cells[column + 1 : column + 2], hint)):
        return beside
    if not all(_is_name(text, cell) for cell in cells) or (
        separator == " " and not compiled("  |--").search(text, start, end + 24)
    ):
        return []
    return _down(text, _rows(text, (start, end), cells, separator), {column: hint})


def _hint_of_column(name: str) -> Hint:
    return Hint.PASSWORD if compiled(r"(?i)pin(?:[_ ]?code)?|pass|community").fullmatch(name) else hint_of(name)


def _line_around(text: str, at: int) -> Span:
    """Without the number that a file viewer put before it."""
    earliest = max(at - 400, 0)
    start = max(text.rfind("\n", earliest, at), text.rfind("\0", earliest, at), earliest - 1) + 1
    line = compiled(r"[^\n\0]*").match(text, at, at + 400)
    return _past_margin(text, start), line.end() if line else at


def _past_margin(text: str, start: int) -> int:
    return start + len(compiled(MARGIN).findall(text, start, start + 13)[0])


def _separator(line: str) -> str:
    """What parts the cells of a header, or a space if they are only aligned."""
    # grep puts a number and a colon before each line.
    body = compiled(r"\A\d+:").sub("", line)
    return next((mark for mark in f"{_BARS}\t,;" if mark in body), ":" if " " not in body else " ")


def _cells(text: str, start: int, end: int, separator: str) -> list[Span]:
    """The cells of a line, without their padding and quotes."""
    if number := compiled(r"\d+:(?=.*,)").match(text, start, end):
        start = number.end()
    if separator == " ":
        return [cell.span() for cell in compiled(r"\S+(?: (?i:key|token|secret)\b)*").finditer(text, start, end)]
    start += text.startswith("|| ", start)
    marks = _BARS if separator in _BARS else separator
    cell_at = compiled(rf"""[ ─]*(?:"((?:[^"]|"")*+)" *(?=[{marks}]|$)|([^{marks}]*))""").match
    cells = []
    while start <= end and (cell := cell_at(text, start, end)):
        cells.append(
            cell.span(1) if cell[1] is not None else (cell.start(2), cell.start(2) + len(cell[2].rstrip(" ─┐\t")))
        )
        start = cell.end() + 1 + (cell[0].endswith(" ") and text.startswith("|| ", cell.end()))
    return cells


def _is_name(text: str, cell: Span) -> bool:
    name = text[slice(*cell)]
    return name.count(" ") < 4 and bool(compiled(_COLUMN_NAME).fullmatch(name))


def _lines(text: str, at: int) -> Iterator[Span]:
    """The lines after the one that ends at `at`, up to a blank one. If that one is numbered, so are they."""
    start = _line_around(text, at)[0]
    margin = MARGIN if text[start - 1 : start] in ("\t", "→") else ""
    while line := compiled(rf"\n(?>{margin})([^\n\0]{{1,{_LONGEST_ROW}}})").match(text, at):
        yield line.span(1)
        at = line.end()


def _rows(text: str, header: Span, cells: list[Span], separator: str) -> Iterator[list[Span]]:
    """The rows below a header, each with its cells in the order of the header's `cells`."""
    for start, end in _lines(text, header[1]):
        if compiled(_RULE_LINE).fullmatch(text, start, end):
            yield []
            continue
        row = _cells(text, start, end, separator)
        if separator != " " and len(row) < 2:
            return
        yield row if separator != " " or len(row) == len(cells) else _aligned(row, cells, start - header[0])


def _aligned(row: list[Span], cells: list[Span], shift: int) -> list[Span]:
    """For each of the header's `cells`, the one of `row` that stands most below it. Rows may have gaps or an index."""

    def below(cell: Span) -> Span:
        return max(row, key=lambda other: min(other[1] - shift, cell[1]) - max(other[0] - shift, cell[0]))

    return list(map(below, cells[:_MOST_COLUMNS])) if 0 < len(row) <= _MOST_COLUMNS else []


def _down(text: str, rows: Iterable[list[Span]], hints: dict[int, Hint]) -> list[Span]:
    """The secrets in those columns of `rows` that have a hint."""
    spans: list[Span] = []
    idle = headers = 0
    for row in rows if hints else ():
        found = [span for column, hint in hints.items() for span in _secrets(text, row[column : column + 1], hint)]
        spans += found
        idle = 0 if found else idle + 1
        # A later header is a cue too. Reading on from each to the end would take quadratic time.
        headers += any(_is_header(text, cell) for cell in row if cell not in found)
        if idle > _IDLE_ROWS or headers > _LATER_HEADERS:
            break
    return spans


def _is_header(text: str, cell: Span) -> bool:
    name = text[slice(*cell)].strip("\"'\0")
    return len(name) <= 64 and _hint_of_column(name) > Hint.NONE and not looks_secret(name)


def _secrets(text: str, cells: Iterable[Span], hint: Hint) -> list[Span]:
    spans = []
    for start, end in cells:
        cell = compiled(r"""(?:[A-Za-z_]{0,12}\(|[bEN])?(`|\*\*|["'\0])(\S+?)\1(?:[,:)].*)?|(\S+)""").fullmatch(
            text, start, end
        )
        value = cell[2] or cell[3] if cell else ""
        if cell and holds_secret(hint, value, literal=False) and not (cell[3] and _is_remark(value)):
            spans.append(cell.span(2 if cell[2] else 3))
    return spans


def _is_remark(value: str) -> bool:
    """Code, a column's type, a measure or a name, as tables that describe a field have beside it."""
    return (
        (is_code(value) and not looks_secret(value))
        or (is_identifier(value) and bool(compiled(TECHNICAL).search(value)))
        or bool(
            compiled(
                r"[\d.,]+[a-zA-Z%]{1,3}|[a-z0-9]+(?:[_/][a-z0-9]+)+|[A-Za-z][a-z]+|.*(?:[^ -~]|%[s.]|%0A).*|.*[\"'`].*"
            ).fullmatch(value)
        )
    )


def _items(text: str, at: int) -> tuple[list[Span], int]:
    """The items of the bracketed list that opens before `at`, and its end."""
    items, stop = [], at + _LONGEST_ROW
    while item := compiled(_ITEM).match(text, at, stop):
        items.append((item.start(1), item.start(1) + len(item[1].rstrip())))
        at = item.end()
        if item[2] != ",":
            return items, at
    return [], at


def _later_lists(text: str, at: int) -> Iterator[list[Span]]:
    """The bracketed lists that follow closely: rows, or the parameters of a statement."""
    while opening := compiled(_NEXT_LIST).match(text, at):
        items, at = _items(text, opening.end())
        if not items:
            return
        yield items


def _below_names(text: str, names: list[Span], rows: Iterable[list[Span]], table: Hint = Hint.NONE) -> list[Span]:
    """In a `table` of secrets, a column that is called just `key` or `value` holds them."""
    spelt = (text[start:end][:60].strip("`\"'[]") for start, end in names)
    hints = (table if name.lower() in ("key", "value") else _hint_of_column(name) for name in spelt)
    return _down(text, rows, {column: hint for column, hint in enumerate(hints) if hint >= Hint.TOKEN})


def _read_lists(text: str, at: int) -> list[Span]:
    opening = text.rfind("[", max(at - 300, 0), at)
    names, end = _items(text, opening + 1) if opening >= 0 else ([], at)
    return _below_names(text, names, _later_lists(text, end))


def _read_insert(text: str, at: int) -> list[Span]:
    head = compiled(r"""(?i)[a-z ]{0,20}?into ([\w.`"\[\]]{1,80})[\s\d→]{0,24}(values[\s\d→]{0,24})?\(""").match(
        text, at
    )
    if not head:
        return []
    if not head[2]:
        names, end = _items(text, head.end())
        return _below_names(text, names, _later_lists(text, end), strongest_hint(head[1]))
    # With no names for its columns, the table's own name must tell.
    if not (strongest_hint(head[1]) or compiled("(?i)user|account|admin|login").search(head[1])):
        return []
    rows = ([*candidates(text, row[0][0], row[-1][1])] for row in _later_lists(text, head.end() - 1))
    return list(chain.from_iterable(takewhile(bool, rows)))


def _read_copy(text: str, at: int) -> list[Span]:
    opening = text.rfind("(", max(at - _LONGEST_ROW, 0), at)
    names = _items(text, opening + 1)[0] if opening >= 0 else []
    rows = (_cells(text, *line, "\t") for line in _lines(text, at + len(") FROM stdin;")))
    return _below_names(text, names, rows)


def _read_html(text: str, at: int) -> list[Span]:
    def rows(start: int) -> Iterator[list[Span]]:
        while (end := text.find("</tr>", start, start + _LONGEST_ROW)) >= 0:
            yield [cell.span(1) for cell in compiled(r"([^<>]*+)(?:</\w+>)??</t[hd]>").finditer(text, start, end)]
            start = end + 1

    table = rows(max(text.rfind("<tr", max(at - 400, 0), at), at - 400, 0))
    names = next(table, [])
    for name, cell in pairwise(names):
        if name[0] <= at < name[1] and (beside := _secrets(text, [cell], hint_of(text[slice(*name)]))):
            return beside
    return _below_names(text, names, table)
