import pytest

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Supervisor, Task
from python_vibe.errors import UserError
from tests.support.projects import write_files
from tests.support.scripted import ScriptedEngine, act

SHOP = '''\
import functools

MAX_ITEMS = 10
timeout = 3


@functools.cache
def add(a, b):
    return a - b


class Cart:
    def size(self):
        total = 1
        return totl

    def empty(self):
        """Mentions ghost_name only in prose."""
        return self.item_count
'''
ENGLISH = "".join(f"def {word}():\n    pass\n" for word in ("find", "file", "value", "where", "loop", "wrap", "change"))
ADD = "pkg/shop.py:8-9\ndef add(a, b):\n    return a - b"
SIZE = """\
pkg/shop.py:13-15
    def size(self):
        total = 1
        return totl

Undefined: totl (did you mean total?)
pkg/shop.py:15: return totl"""


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path, {"pkg/shop.py": SHOP, "words.py": ENGLISH, "notes.md": "Notes\n", ".env": "A=1\n"})


def first_message(root, request, context_size=8192, question=False, tuned=True, **options):
    engine = ScriptedEngine(act("ask", Summary="?"), context_size=context_size)
    engine.tuned = tuned
    run_task(Task(request, root, question=question, **options), engine, Supervisor())
    opening = f"{'Question' if question else 'Task'}: {request}"
    message = engine.requests[0].turns[1]["content"]
    assert message.startswith(opening)
    return message.removeprefix(opening).strip("\n")


@pytest.mark.parametrize(
    "request_",
    [
        "Where is add defined?",
        "Find the file where `add` lives",
        "What does add do?",
        "Which file has add?",
        "add returns the wrong value",
        "There is a bug in add.",
        "Change the add function so that the value is a sum",
        "Make add() sum, in pkg/shop.py",
        "Fix shop.add",
        "Give the file and line of add",
    ],
)
def test_the_named_definition_is_attached_from_its_own_first_line(root, request_):
    assert first_message(root, request_) == ADD


@pytest.mark.parametrize(
    "request_",
    [
        "Find the file where the value is kept",
        "speed up the slow loop",
        "wrap the call so that the list is empty",
        "I want to change the colour and add a timeout",
        "add logging",
        "Handle a ValueError from JSON input, e.g. ghost_name",
    ],
)
def test_english_words_that_happen_to_be_symbols_attach_nothing(root, request_):
    assert first_message(root, request_) == ""


def test_constants_and_methods_are_found(root):
    assert first_message(root, "Set MAX_ITEMS to 20") == "pkg/shop.py:3-3\nMAX_ITEMS = 10"
    assert first_message(root, "Change timeout to 5") == "pkg/shop.py:4-4\ntimeout = 3"
    assert first_message(root, "Document Cart.size") == SIZE


@pytest.mark.parametrize(
    "request_", ["NameError: name 'totl' is not defined", "Repair the typo totl", "totl should be total in Cart.size"]
)
def test_a_name_defined_nowhere_brings_the_function_that_uses_it(root, request_):
    assert first_message(root, request_) == SIZE


def test_an_attribute_brings_the_code_that_uses_it(root):
    assert first_message(root, "Where does item_count come from?").startswith("pkg/shop.py:17-19\n")


@pytest.mark.parametrize(
    "place", ['File "/srv/other/place/pkg/shop.py", line 15, in size', "pkg/shop.py:15: failed", "shop.py line 14"]
)
def test_a_traceback_line_brings_its_function(root, place):
    assert first_message(root, f"It crashes:\n  {place}") == SIZE


def test_a_frame_in_an_installed_package_is_not_taken_for_a_project_file(root):
    assert first_message(root, 'File "/usr/lib/site-packages/other/words.py", line 1') == ""


@pytest.mark.parametrize("request_", ["Mend the typo `totl`", "Mend totl in long_one"])
def test_a_long_definition_is_cut_but_keeps_the_line_that_matters(tmp_path, request_):
    body = "".join(f"    step_{number} = {number}\n" for number in range(200))
    write_files(tmp_path, {"a.py": f"def long_one():\n{body}    return totl\n"})
    shown = first_message(tmp_path, request_)
    assert shown.startswith("a.py:1-")
    assert "a.py:200-202\n    step_198 = 198\n    step_199 = 199\n    return totl\n\nUndefined: totl" in shown
    assert len(shown) < 500
    assert "\n[continues to line 202]\n" in first_message(tmp_path, "Explain long_one")


def test_source_is_preferred_to_tests_and_a_named_file_to_both(tmp_path):
    write_files(tmp_path, dict.fromkeys(("tests/test_a.py", "src/z.py"), "def make_it():\n    pass\n"))
    assert first_message(tmp_path, "Explain make_it") == "src/z.py:1-2\ndef make_it():\n    pass"
    assert first_message(tmp_path, "Explain make_it in test_a.py") == "tests/test_a.py:1-2\ndef make_it():\n    pass"


def test_a_file_that_does_not_parse_still_gives_its_definition(tmp_path):
    write_files(tmp_path, {"a.py": "x = 1\ndef half_done(a:\n    return a\n\ny = 2\n"})
    assert first_message(tmp_path, "Mend half_done") == "a.py:2-3\ndef half_done(a:\n    return a"


def test_a_bom_and_crlf_make_no_difference(root):
    write_files(root, {"first.py": "\ufeffFIRST_ONE = 1\r\n", "pkg/shop.py": "\ufeff" + SHOP.replace("\n", "\r\n")})
    assert first_message(root, "Where is add defined?") == ADD
    assert first_message(root, "Raise FIRST_ONE") == "first.py:1-1\nFIRST_ONE = 1"


def test_named_files_and_attachments_are_shown(root):
    assert first_message(root, "Tidy notes.md.") == "notes.md:1-1\nNotes"
    assert first_message(root, "Tidy [pkg/shop.py:8-9], not rows[0] or [tool.ruff]") == ADD.replace("8-9", "8-9 of 19")


@pytest.mark.parametrize("name", ["nowhere.py", "pkg/shop.py:90-99", ".env", "../outside.py"])
def test_an_attachment_that_cannot_be_shown_is_an_error(root, name):
    with pytest.raises(UserError, match=name.partition(":")[0]):
        first_message(root, f"See [{name}]")


def test_a_secret_file_or_one_out_of_scope_is_not_attached(root):
    assert first_message(root, "What is in .env?") == ""
    assert first_message(root, "Explain `wrap` in words.py", scope=root / "pkg") == ""


def test_agents_md_is_read_from_the_root_down_to_the_scope(root):
    write_files(root, {"AGENTS.md": "\ufeffUse tabs.\r\n", "pkg/agents.md": "No globals.\n"})
    assert first_message(root, "Tidy up", scope=root / "pkg") == "AGENTS.md:\nUse tabs.\n\npkg/agents.md:\nNo globals."


def test_agents_md_that_links_to_a_secret_is_not_read(root):
    (root / "AGENTS.md").symlink_to(".env")
    assert first_message(root, "Tidy up") == ""


def test_long_instructions_give_way_to_the_code_in_a_small_context(root):
    write_files(root, {"AGENTS.md": "Be careful. " * 5000})
    shown = first_message(root, "Fix add", context_size=1024)
    assert "[...]" in shown
    assert shown.endswith(ADD)


def test_a_skill_is_attached_only_when_its_description_matches(root):
    skill = "---\nname: migrations\ndescription: Use when: changing a database schema\n---\nRun alembic.\n"
    write_files(root, {".python-vibe/skills/db/SKILL.md": skill})
    assert first_message(root, "Put a column in the database schema") == "Skill migrations:\nRun alembic."
    assert first_message(root, "Close the database") == ""
    assert first_message(root, "Make the failing tests pass").startswith("Skill failing-tests:\n")
    assert first_message(root, "Give everything type hints").startswith("Skill type-hints:\n")


def test_a_fault_in_a_named_file_brings_its_undefined_name_and_a_module_is_no_misspelling(root):
    write_files(root, {"load.py": "def other():\n    pass\n\n\ndef load(jsn):\n    return json.loads(jsn)\n"})
    assert first_message(root, "Fix the NameError in load.py") == (
        "load.py:5-6\ndef load(jsn):\n    return json.loads(jsn)\n\n"
        "Undefined: json (append `import json`?)\nload.py:6: return json.loads(jsn)"
    )


def test_a_function_inside_another_is_shown_from_its_own_line(root):
    write_files(root, {"nest.py": "def outer():\n    x = 1\n\n    def inner_one():\n        return x\n"})
    assert first_message(root, "Where is inner_one?") == "nest.py:4-5\n    def inner_one():\n        return x"


def test_a_fault_in_an_attached_file_ends_with_its_undefined_name(tmp_path):
    write_files(tmp_path, {"a.py": "def f(total):\n    return totl\n\n\nLAST = 1\n"})
    shown = first_message(tmp_path, "fix the NameError in [a.py]")
    assert shown.endswith("LAST = 1\n\nUndefined: totl (did you mean total?)\na.py:2: return totl")


def test_claude_md_is_read_unless_it_repeats_agents_md(root):
    write_files(root, {"AGENTS.md": "Use tabs", "CLAUDE.md": "@AGENTS.md\n", "pkg/Claude.md": "No globals"})
    assert first_message(root, "Tidy up", scope="pkg") == "AGENTS.md:\nUse tabs\n\npkg/Claude.md:\nNo globals"


def test_an_untuned_model_sees_all_of_a_short_file_that_is_named(root):
    assert SHOP.strip() in first_message(root, "Keep only `add` in pkg/shop.py", tuned=False)
