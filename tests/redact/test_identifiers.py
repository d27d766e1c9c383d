"""A word that was learned as an account or a password stays where it is a name in code, and only there."""

import pytest

from tests.support.traces import call, session
from training.redact import Redactor

CODE = [
    "from orchard import DAG",
    "    12\tfrom orchard.models import Item",
    "+import os, orchard.db as db",
    "from shop.orchard import (",
    "from shop import cart, orchard",
    'python -c "import orchard"',
    "ModuleNotFoundError: No module named 'orchard'",
    "orchard = load()\nprint(f'{orchard}')\nitems = [\n    orchard,\n]",
    "def count_orchard(): ...",
    "class OrchardItem(Base):",
    "def total(self, orchard: list):",
    "for name, orchard in rows:",
    "for tree in orchard:",
    "    return orchard",
    "    self.orchard.append(tree)",
    "orchard.run()",
    "total = sum(orchard)",
    "first = orchard[0]",
    "count = shop.orchard",
    "    if not orchard:",
    "save(name, orchard=True)",
    "@orchard.task",
    "ORCHARD_URL = 1",
    'home = os.environ["ORCHARD_HOME"]',
    "export ORCHARD_HOME=/opt && echo $ORCHARD_HOME",
    '_ATTR = "_orchard_request_id"',
    'dependencies = ["orchard>=5"]\n$ orchard -A shop worker',
    "pip install orchard",
    "app.py:3:    orchard: int = 3",
]
PROSE = [
    "Ask orchard about it.",
    "orchard",
    "git push origin orchard/fix",
    "ssh orchard@host",
    "https://orchard.github.io/shop",
    "Owner: orchard",
    "cp orchard_notes.txt /tmp/orchard_notes",
    "user = 'orchard'",
    "connect(user='orchard')",
    "x = 1  # ask orchard(s)",
    "uid=1000(orchard)",
    "session opened for user orchard(uid=0)",
    "Thanks for orchard in the review",
    "-rw-r--r-- 1 orchard orchard 12 a.py",
    "return it to orchard when done",
    "import the data from orchard tomorrow",
]


def redacted(seen, text):
    return Redactor().trace(session(call("Bash", seen) + call("Read", text))).messages[4].content


@pytest.mark.parametrize("seen", ["/home/orchard/.local/x.py", "POSTGRES_PASSWORD=orchard\n"])
@pytest.mark.parametrize("code", CODE)
def test_code_stays(seen, code):
    assert redacted(seen, code) == code


@pytest.mark.parametrize("text", PROSE)
def test_elsewhere_the_word_goes(text):
    assert redacted("/home/orchard/a", text) == text.replace("orchard", "user")


def test_where_it_was_found_it_goes_though_code_has_it():
    text = "/home/orchard/a\nDB_PASSWORD=harvester\nimport orchard, harvester"
    assert Redactor().text(text) == "/home/user/a\nDB_PASSWORD=REDACTED_SECRET_1\nimport orchard, harvester"


def test_a_password_that_is_a_word_goes_only_where_it_stands_alone():
    text = "log in with orchard. See envs/orchard/lib, orchard_callback, orchard-api and mysql -porchard"
    clean = text.replace("with orchard", "with REDACTED_SECRET_1").replace("-porchard", "-pREDACTED_SECRET_1")
    assert redacted("POSTGRES_PASSWORD=orchard\n", text) == clean


def test_a_password_that_is_the_projects_name_goes_only_where_it_is_one():
    trace = session(call("Bash", "DB_PASSWORD=orchard\nconda activate orchard"), project="/srv/Orchard")
    assert Redactor().trace(trace).messages[2].content == "DB_PASSWORD=REDACTED_SECRET_1\nconda activate orchard"


def test_a_random_password_goes_even_where_it_reads_as_code():
    assert "Vq7x" not in Redactor().text("PASSWORD=Vq7xLp2mZr9TkW4b\nlogin(Vq7xLp2mZr9TkW4b)")


def test_metadata_and_the_names_of_tools_and_arguments_stay():
    trace = session(call("codex_run", "/home/codex/a", codex_path="a"), source="codex", model="gpt-codex")
    clean = Redactor().trace(trace)
    assert (clean.source, clean.model, clean.messages[1]) == ("codex", "gpt-codex", trace.messages[1])
    assert Redactor().trace(session(project="/home/olgal/a", model="olgal/coder")).model == "user/coder"
