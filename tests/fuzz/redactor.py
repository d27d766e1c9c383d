"""The redactor: it never crashes or stalls, planted tokens go, JSON stays JSON, and a second pass finds nothing."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from random import Random

from benchmarks.redaction_cases import PLANTED, look_alike
from benchmarks.redaction_tokens import fill
from python_vibe.formats.trace import encode_trace
from tests.fuzz.mutations import ODD_TEXTS, mutate_json, mutated_text
from tests.support.traces import call, session
from training.redact import Redactor, Rules
from training.redact.streams import redact_stream

RULES = Rules(terms=("Acme", "Müller", "db"), patterns=(r"port\W+(\d+)",), allow=("svc",))
# Large enough that quadratic time runs into the driver's limit, and linear time does not.
REPEATED_SIZE = 60_000


def check(random: Random, scratch: Path) -> None:
    redactor = Redactor(RULES if random.random() < 0.2 else None)
    token = fill(random.choice(("ghp_{a36}", "sk-ant-api03-{a60}", "hf_{a34}")), random)
    text = f"{_noise(random)}{random.choice(' =:(')}{token}{random.choice(' ,)')}{_noise(random)}"
    random.choices((_text, _trace, _json_file, _repeated), (40, 30, 29, 1))[0](redactor, text, token[-20:], random)


def _noise(random: Random) -> str:
    pieces = []
    for _ in range(random.randint(0, 3)):
        make, _ = random.choice(list(PLANTED.values()))
        piece = make(random).text if random.random() < 0.8 else look_alike(random)
        for _ in range(random.randint(0, 3)):
            piece = mutated_text(piece, random)[:3000]
        pieces.append(piece + random.choice(("\n", "\n", "\n", " ", random.choice(ODD_TEXTS)[:20])))
    return "".join(pieces)


def _text(redactor: Redactor, text: str, secret: str, random: Random) -> None:
    clean = redactor.text(text)
    assert secret not in clean, ascii(text)
    _check_settled(redactor, lambda: redactor.text(clean))


def _trace(redactor: Redactor, text: str, secret: str, random: Random) -> None:
    """Readers mend lone surrogates, so a trace has none."""
    text, other = (each.encode(errors="replace").decode() for each in (text, _noise(random)))
    trace = session(call("Bash", other, command=text, env={other[:20]: [text, 4539148803436467]}), request=other)
    clean = redactor.trace(trace)
    assert secret.encode() not in encode_trace(clean), ascii(text)
    assert len(clean.messages[1].tool_calls[0].arguments()) == 2
    _check_settled(redactor, lambda: redactor.trace(clean))


def _check_settled(redactor: Redactor, again: Callable[[], object]) -> None:
    """Two rules go by distance, from a key's armour or a word such as "password", and placeholders shorten that."""
    redactor.counts.clear()
    again()
    assert redactor.counts.keys() <= {"private-key", "nearby"}, redactor.counts


def _json_file(redactor: Redactor, text: str, secret: str, random: Random) -> None:
    around = {"password": _noise(random), "user": {"name": "Olga Lind", "phone": 2025550173}, "list": [text[:40], 1]}
    mutate_json(around, random, 2)
    data = json.dumps([around, text], indent=random.choice((None, 1))).encode()
    clean = b"".join(part for part, _ in redact_stream(io.BytesIO(data), redactor, "case"))
    assert secret not in json.loads(clean)[1], data


def _repeated(redactor: Redactor, text: str, secret: str, random: Random) -> None:
    start = random.randrange(len(text))
    end = start + random.choice((1, 2, 5, 12, 40, 200))
    redactor.text(text[:start] + text[start:end] * (REPEATED_SIZE // len(text[start:end])) + text[end:])
