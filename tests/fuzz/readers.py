"""The session readers: any damage to any log gives traces that can be stored, read back and translated."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from random import Random

import msgspec
import zstandard

from python_vibe.formats.trace import Trace, encode_trace
from tests.fuzz.mutations import NEST_HERE, ODD_VALUES, mutate_json, mutated_bytes, mutated_text
from tests.support.real import REPO
from training.collect.filters import Filters
from training.collect.locations import logs_below
from training.collect.log import Log
from training.collect.reading import Tally, read_log
from training.dataset.exchanges import check_calls
from training.dataset.stats import Stats, Unusable
from training.dataset.translate.conversation import translated_turns
from training.recipe import Data

INVENTED = Path(__file__).with_name("logs")
FOLDERS = (INVENTED, REPO / "data/samples", REPO.parent / "shared/sessions")


def check(random: Random, scratch: Path) -> None:
    original = random.choice(samples())
    log = scratch / original.name
    if original.is_dir():
        # Such a session also has files beside its folder.
        shutil.copytree(original.parents[1], scratch / "tree", copy_function=shutil.copyfile)
        log = scratch / "tree" / original.relative_to(original.parents[1])
        victim = random.choice(sorted(scratch.rglob("*.json")))
        victim.write_bytes(_damaged(original.parents[1] / victim.relative_to(scratch / "tree"), random))
    elif original.suffix in (".db", ".vscdb"):
        _damage_database(shutil.copyfile(original, log), random)
    else:
        log.write_bytes(_damaged(original, random))
    for trace, *_ in read_log(log, Filters(), Tally()):
        # A file of traces is taken as it is.
        if original.stem == "python-vibe":
            continue
        _check_trace(trace)
        with suppress(Unusable):
            check_calls(trace)
            translated_turns(trace, Stats(), Counter(), Data(notes=True))


@cache
def samples() -> list[Path]:
    logs = logs_below(filter(Path.exists, FOLDERS), print)
    return [log for log in logs if any(read_log(log, Filters(), Tally()))]


def _check_trace(trace: Trace) -> None:
    assert msgspec.json.decode(encode_trace(trace), type=Trace) == trace
    waiting = []
    for message in trace.messages:
        if message.role == "tool":
            assert message.tool_call_id in waiting, "a result follows its call, once"
            waiting.remove(message.tool_call_id)
        else:
            waiting = [call.id for call in message.tool_calls]


def _damaged(path: Path, random: Random) -> bytes:
    if path.suffix in (".md", ".txt"):
        text = path.read_text("utf-8")
        for _ in range(random.randint(1, 6)):
            text = mutated_text(text, random)
        data = text.encode(errors="surrogatepass")
    else:
        records = json.loads(_records(path))
        mutate_json(records, random, random.choice((1, 3, 10, 40)))
        lines = "\n".join(map(json.dumps, records))
        depth = random.choice((3, 100, random.randint(300, 1000), random.randint(950, 1000)))
        text = lines if random.random() < 0.9 else json.dumps(records, indent=1)
        data = text.replace(f'"{NEST_HERE}"', '{"content":' * depth + "1" + "}" * depth).encode()
    if random.random() < 0.05:
        data = zstandard.compress(data)
    return mutated_bytes(data, random) if random.random() < 0.15 else data


@cache
def _records(path: Path) -> str:
    """Shortened, since many small cases find more than a few large ones."""

    def shortened(value):
        if isinstance(value, dict):
            return {key: shortened(item) for key, item in value.items()}
        if isinstance(value, list):
            return [shortened(item) for item in value[:40]]
        return value[:1500] if isinstance(value, str) else value

    records = list(Log(path).records())
    return json.dumps(shortened([records[0]["messages"]] if records[0].get("bare") else records))


def _damage_database(path: Path, random: Random) -> None:
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous=OFF")
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        for table in random.choices(tables, k=6):
            cursor = database.execute(f'SELECT rowid, * FROM "{table}"')
            if rows := cursor.fetchall():
                row, column = random.choice(rows), random.randrange(1, len(cursor.description))
                change = f'UPDATE OR IGNORE "{table}" SET "{cursor.description[column][0]}" = ? WHERE rowid = ?'
                database.execute(change, [_damaged_cell(row[column], random), row[0]])
    if random.random() < 0.15:
        path.write_bytes(mutated_bytes(path.read_bytes(), random))


def _damaged_cell(cell: object, random: Random) -> object:
    if not isinstance(cell, str | bytes) or cell[:1] not in ("{", b"{") or random.random() < 0.1:
        return random.choice((None, 1, 1.5, b"\xff", "", json.dumps(random.choice(ODD_VALUES))))
    value = json.loads(cell) if cell[-1:] in ("}", b"}") else {}
    mutate_json(value, random, 3)
    return json.dumps(value)
