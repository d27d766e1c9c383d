"""An application's settings: constants, and functions that read the environment. Libraries have few of either."""

from random import Random

from training.synth.splits import Split, split_of

SUBJECTS = (
    "db", "http", "cache", "upload", "smtp", "session", "log", "queue", "api", "backup", "search", "image", "worker",
    "export", "default", "request", "page", "mail", "sync", "report", "proxy", "batch", "job", "retry",
)  # fmt: skip
NUMBERS = ("timeout", "port", "size", "limit", "retries", "delay", "ttl", "threads", "interval", "depth", "count")
TEXTS = {
    "host": ("localhost", "127.0.0.1", "db.internal", "0.0.0.0"),
    "dir": ("/var/tmp", "data", "static/img", "./out"),
    "format": ("json", "csv", "%Y-%m-%d", "png"),
    "level": ("INFO", "debug", "WARNING"),
    "encoding": ("utf-8", "latin-1", "ascii", "utf-16"),
    "region": ("eu-west-1", "us", "en_GB"),
    "file": ("out.csv", "backup.db", "app.log"),
    "mode": ("fast", "strict", "off", "v2"),
}
FLAGS = ("enabled", "debug", "verbose", "strict", "compress")


def module(rng: Random, split: Split) -> str:
    constants = dict(_setting(rng, split) for _ in range(rng.randint(2, 9)))
    lines = [_constant(name, value, rng) for name, value in constants.items()]
    return "\n".join(["import os\nimport sys\n", *lines, "\n", _reader(rng, split)])


def _setting(rng: Random, split: Split) -> tuple[str, str]:
    while True:
        aspect = rng.choice([*NUMBERS, *NUMBERS, *TEXTS, *FLAGS])
        if split_of(name := f"{rng.choice(SUBJECTS)}_{aspect}") != split:
            continue
        if aspect in TEXTS:
            return name, f'"{rng.choice(TEXTS[aspect])}"'
        numbers = [rng.randint(1, 9), rng.randint(2, 30) * 5, 2 ** rng.randint(3, 13), rng.randint(1, 50) / 10]
        return name, str(rng.choice([True, False] if aspect in FLAGS else numbers))


def _constant(name: str, value: str, rng: Random) -> str:
    comment = rng.choice(["  # seconds", "  # per user", "  # see the README"]) if rng.random() < 0.15 else ""
    return f"{name.upper()} = {value}{comment}"


def _reader(rng: Random, split: Split) -> str:
    settings = dict(_setting(rng, split) for _ in range(rng.randint(1, 2)))
    reads = []
    for position, (name, value) in enumerate(settings.items(), 1):
        read = f'{rng.choice(["os.environ.get", "os.getenv"])}("{name.upper()}", {value})'
        if rng.random() < 0.2:
            read = f"sys.argv[{position}] if len(sys.argv) > {position} else {value}"
        reads.append(f"    {name} = {f'int({read})' if value.isdecimal() else read}\n")
    name = rng.choice(["get_{}", "load_{}", "read_{}", "{}_setting", "{}_from_env"]).format(next(iter(settings)))
    return f"def {name}():\n{''.join(reads)}    return {', '.join(settings)}\n"
