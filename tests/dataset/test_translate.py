import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Task
from python_vibe.formats.trace import Message, ToolCall
from tests.support.projects import Approving, write_files
from tests.support.scripted import ScriptedEngine, act
from tests.support.traces import ROOT, call, session
from training.dataset.stats import Stats, Unusable
from training.dataset.translate.conversation import translated_turns
from training.recipe import Data

TEXT = "def add(a, b):\n    return a - b\n"
READ = act("read", Path="pkg/m.py"), "pkg/m.py:1-2\ndef add(a, b):\n    return a - b"
PATCH = act("patch", Path="pkg/m.py", Find="    return a - b", Replace="    return a + b"), "Wrote pkg/m.py"
WRITE = act("edit", Path="pkg/m.py", Content=TEXT.rstrip()), "Wrote pkg/m.py"
GREP = act("grep", Query="add|sub", Path="pkg"), "pkg/m.py:1: def add(a, b):"
GLOB = act("glob", Pattern="pkg/**/*.py"), "pkg/m.py"
LIST = act("run", Argv="ls pkg"), "Exit 0\nm.py"
TEST = act("run", Argv="pytest -q tests/test_m.py"), "Exit 0\n1 passed"
FILE, OLD, NEW = f"{ROOT}/pkg/m.py", "    return a - b", "    return a + b"
CODEX_PATCH = f"*** Begin Patch\n*** Update File: pkg/m.py\n@@ def add\n-{OLD}\n+{NEW}\n*** End Patch"


def turns_of(trace, stats=None):
    return translated_turns(trace, stats or Stats(), Counter(), Data(languages=["all"]))


def steps(*calls, learned=True, **settings):
    """The replies with their results, between the request and the closing answer."""
    turns = turns_of(session(*calls, **settings))[2:-1]
    pairs = zip(turns[::2], turns[1::2], strict=True)
    return [(reply["content"], result["content"]) for reply, result in pairs if ("weight" not in reply) == learned]


def bash(command, result="", **more):
    return call("Bash", result, command=command, **more)


SAME = {
    READ: [
        call("Read", f"1\tdef add(a, b):\n2\t{OLD}\n3\t", file_path=FILE),
        call(
            "Read", f"     1→def add(a, b):\n     2→{OLD}\n\n<system-reminder>\nx\n</system-reminder>\n", file_path=FILE
        ),
        call(
            "read",
            f"<path>x</path>\n<content>\n1: def add(a, b):\n2: {OLD}\n\n(End of file)\n</content>",
            filePath=FILE,
        ),
        call("read_file", TEXT.replace("\n", "\r\n"), absolute_path=FILE),
        call("read_files", json.dumps([{"query": "", "success": True, "result": TEXT}]), files=[{"path": FILE}]),
        call(
            "file_editor",
            f"Here's the result of running `cat -n` on x:\n  1\tdef add(a, b):\n  2\t{OLD}\n",
            command="view",
            path=FILE,
        ),
        bash("cd pkg && cat m.py", TEXT),
        call(
            "exec_command",
            f"Wall time: 0\nProcess exited with code 0\nOutput:\n{TEXT}",
            cmd="sed -n '1,80p' m.py",
            workdir=f"{ROOT}/pkg",
        ),
        call(
            "shell", f"     1\tdef add(a, b):\n     2\t{OLD}\n", command=["bash", "-lc", "nl -ba pkg/m.py | head -50"]
        ),
        call("exec", TEXT, input='const r = await tools.exec_command({cmd:"cat pkg/m.py"}); text(r.output)'),
        call("exec", TEXT, input="const cmd = 'cat ' + `m.py`; await tools.exec_command({cmd, workdir: 'pkg'})"),
        call("shell", TEXT, command=["powershell.exe", "-NoProfile", "-Command", "Get-Content -Raw 'pkg\\m.py'"]),
        call("shell_command", TEXT, command="Get-Content -Path pkg/m.py"),
    ],
    PATCH: [
        call("Edit", "ok", file_path=FILE, old_string=OLD, new_string=NEW, replace_all=False),
        call("edit", "ok", filePath=FILE, oldString=OLD, newString=NEW),
        call("edit", "ok", path="pkg/m.py", edits=[{"oldText": OLD, "newText": NEW}]),
        call("str_replace_editor", "ok", command="str_replace", path=FILE, old_str=OLD, new_str=NEW),
        call("replace_in_file", "ok", path=FILE, diff=f"------- SEARCH\n{OLD}\n=======\n{NEW}\n+++++++ REPLACE"),
        call(
            "apply_diff",
            "ok",
            path=FILE,
            diff=f"<<<<<<< SEARCH\n:start_line:2\n-------\n{OLD}\n=======\n{NEW}\n>>>>>>> REPLACE",
        ),
        call("apply_patch", "Success", input=CODEX_PATCH),
        call("shell", "Success", command=["apply_patch", CODEX_PATCH]),
        call("exec", "{}", input=f"const p = {json.dumps(CODEX_PATCH)};\ntext(await tools.apply_patch(p));"),
        call("exec", "{}", input=f"let p = String.raw`{CODEX_PATCH}`; // tools.x\nawait tools.apply_patch(p)"),
        call("exec", "{}", input=f"const p = {CODEX_PATCH.split(chr(10))}.join('\\n'); tools.apply_patch(p)"),
        bash(f"apply_patch <<'EOF'\n{CODEX_PATCH}\nEOF\n", "Success"),
    ],
    WRITE: [
        call("Write", "ok", path=FILE, contents=TEXT),
        call("str_replace_editor", "ok", command="create", path=FILE, file_text=TEXT),
        call("edit", "ok", path="pkg/m.py", search="", replace=TEXT),
        call(
            "apply_patch",
            "ok",
            input=f"*** Begin Patch\n*** Add File: pkg/m.py\n+def add(a, b):\n+{OLD}\n*** End Patch",
        ),
        bash(f"mkdir -p pkg && cat > pkg/m.py << 'EOF'\n{TEXT}EOF"),
    ],
    GREP: [
        call("Grep", f"{FILE}:1:def add(a, b):", pattern="add|sub", path=f"{ROOT}/pkg"),
        call(
            "grep_search", "Found 1 match:\n---\nFile: m.py\nL1: def add(a, b):\n---", pattern="add|sub", dir_path="pkg"
        ),
        call("grep", f"Found 1 matches\n{FILE}:\n  Line 1: def add(a, b):", pattern="add|sub", path="pkg"),
        bash('rg -n "add|sub" pkg', "pkg/m.py:1:def add(a, b):"),
        bash(r"grep -rn 'add\|sub' pkg/ 2>/dev/null", "pkg/m.py:1:def add(a, b):"),
        bash("Select-String -CaseSensitive -Pattern 'add|sub' -Path pkg\\*.py", "pkg\\m.py:1:def add(a, b):"),
    ],
    GLOB: [
        call("Glob", FILE, pattern="**/*.py", path=f"{ROOT}/pkg"),
        bash("Get-ChildItem pkg -Recurse -Filter *.py | Select-Object -ExpandProperty FullName", FILE),
    ],
    LIST: [
        call("list_directory", f"Directory listing for {ROOT}/pkg:\nm.py (31 bytes)", dir_path="pkg"),
        bash("Get-ChildItem pkg", "Mode  LastWriteTime Length Name\n----  ---\n-a---  1/2/2026  3:14 PM  31 m.py"),
    ],
    TEST: [
        bash(f"cd {ROOT} && pytest -q tests/test_m.py", "1 passed in 0.01s"),
        bash(f"source .venv/bin/activate && pytest -q {ROOT}/tests/test_m.py", "\x1b[32m1 passed\x1b[0m"),
        bash("conda run -n shop pytest -q tests/test_m.py", "1 passed"),
        call("run_shell_command", "Output: 1 passed\nError: (none)\nExit Code: 0", command="pytest -q tests/test_m.py"),
    ],
}


@pytest.mark.parametrize(("expected", "made"), [(step, made) for step, calls in SAME.items() for made in calls])
def test_each_agents_form_of_a_call_gives_the_same_step(expected, made):
    assert steps(made) == [expected]


def test_translated_steps_get_the_same_results_from_the_real_runner(tmp_path):
    long = "".join(f"VALUE_{number} = {number}\n" for number in range(600))
    write_files(tmp_path, {"pkg/m.py": TEXT, "long.py": long})
    calls = [SAME[step][0] for step in (GLOB, GREP, READ, PATCH)]
    expected = steps(bash("cat long.py", long), *calls)
    engine = ScriptedEngine(*(reply for reply, _ in expected), act("done", Summary="Fixed."), context_size=100_000)
    outcome = run_task(Task("Fix it", tmp_path, undoable=False), engine, Approving())
    assert len(expected) == 6
    assert [m.content for m in outcome.trace.messages if m.role == "tool"] == [result for _, result in expected]
    assert outcome.success


def test_parallel_calls_become_a_sequence_with_their_own_results():
    calls = [ToolCall.of(name, "Read", {"file_path": f"{name}.py"}) for name in "ab"]
    results = [Message("tool", f"1\t{name} = 1", tool_call_id=name) for name in "ba"]
    assert steps([Message("assistant", "Looking.", calls), *results]) == [
        (act("read", Path=f"{name}.py"), f"{name}.py:1-1\n{name} = 1") for name in "ab"
    ]


def test_a_patch_gives_a_step_for_each_hunk_and_file():
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n x = 1\n-y = 2\n@@\n+z = 3\n*** Add File: b.py\n+b = 1\n"
    assert [reply for reply, _ in steps(call("apply_patch", "ok", input=patch + "*** End Patch"))] == [
        act("patch", Path="a.py", Find="x = 1\ny = 2", Replace="x = 1"),
        act("patch", Path="a.py", Append="z = 3"),
        act("edit", Path="b.py", Content="b = 1"),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "sed -n 5,6p a.py && echo --- && git status && echo --- && cat b.py",
        "cd tests && CI=1 uv run pytest -q 2>&1 | tail -5",
        'for f in *.py; do wc -l "$f"; done',
        "python - <<'EOF'\nprint('git push & curl')\nEOF",
        "grep -rn 'gh pr' -A3 --include='*.py' . | head",
        "git log --oneline -3; git branch -a",
        "find . -name '*.py' | xargs grep -c x",
    ],
)
def test_a_command_that_the_runner_could_run_stands_as_it_is(line):
    assert steps(bash(line, "x")) == [(act("run", Argv=line), "Exit 0\nx")]


@pytest.mark.parametrize(
    ("calls", "line"),
    [
        ([bash("cd pkg"), bash(f"wc -l m.py {ROOT}/a.py")], "cd pkg && wc -l m.py ../a.py"),
        (
            [bash(f"wc a.py; cd {ROOT}/pkg; wc m.py; cd {ROOT} && wc b.py")],
            "wc a.py; cd pkg; wc m.py; cd .. && wc b.py",
        ),
        ([bash("cd pkg/sub"), bash("cd pkg/sub && wc m.py")], "cd pkg/sub && wc m.py"),
        ([bash("git worktree add -b x ../shop-x"), bash(f"cd {ROOT}-x && wc a.py")], "wc a.py"),
        ([bash(f"wc {ROOT}/.claude/worktrees/one/a.py")], "wc a.py"),
        ([bash("cp a.py /tmp/a && wc /tmp/a")], "cp a.py $TMPDIR/a && wc $TMPDIR/a"),
        ([bash("git checkout -- a.py")], "git show HEAD:./a.py > a.py"),
    ],
)
def test_a_command_is_moved_to_where_the_runner_would_run_it(calls, line):
    assert turns_of(session(*calls))[-3]["content"] == act("run", Argv=line)


def test_a_here_document_is_a_write_and_the_rest_a_run():
    assert steps(bash("cat > a.py <<'EOF'\nprint(1)\nEOF\npython a.py && rm a.py", "1")) == [
        (act("edit", Path="a.py", Content="print(1)"), "Wrote a.py"),
        (act("run", Argv="python a.py && rm a.py"), "Exit 0\n1\nRemoved a.py"),
    ]


def test_text_after_a_gap_in_the_output_is_no_part_of_a_read():
    made = bash("cat a", "a\n[... omitted 9 of 13 lines ...]\nb\n")
    assert steps(made) == [(act("read", Path="a", Lines="1-1"), "a:1-1\na")]


def test_a_search_without_line_numbers_is_the_command_that_prints_the_same():
    assert steps(call("Grep", f"Found 1 file\n{FILE}", pattern="add")) == [
        (act("run", Argv="grep -rEl add ."), "Exit 0\npkg/m.py")
    ]


def test_replacing_everywhere_patches_each_line_that_was_seen():
    seen = call("Read", "1\tcost = 1\n2\tother = 2\n3\tprint(cost)", file_path="a.py")
    expected = [
        act("patch", Path="a.py", Find="cost = 1", Replace="price = 1"),
        act("patch", Path="a.py", Find="print(cost)", Replace="print(price)"),
    ]
    edit = call("Edit", "ok", file_path="a.py", old_string="cost", new_string="price", replace_all=True)
    assert [reply for reply, _ in steps(seen, edit)[1:]] == expected


def test_edits_by_line_number_find_the_lines_in_the_open_file():
    window = f"[File: {FILE} (2 lines total)]\n1:def add(a, b):\n2:{OLD}\n"
    found = steps(bash("open pkg/m.py 2", window), bash(f"edit 2:2\n{NEW}\nend_of_edit", window))
    assert found == [(act("read", Path="pkg/m.py", Lines="1-2"), READ[1]), PATCH]


def test_a_shell_that_keeps_its_folder_is_followed():
    assert steps(bash("cd pkg"), bash("cat m.py", TEXT)) == [READ]
    assert steps(call("bash", command="cd docs"), call("bash", TEXT, command="cat pkg/m.py")) == [READ]


def test_windows_paths_become_relative():
    assert steps(call("Read", TEXT, file_path=r"c:\Users\user\shop\pkg\m.py"), project=r"C:\Users\user\shop") == [READ]


@pytest.mark.parametrize(
    "made",
    [
        call("Read", "1\tx", file_path="/etc/hosts"),
        call("Read", "1\tx", file_path=f"{ROOT}-other/a.py"),
        call("Read", "1\tA=1", file_path=".env"),
        call("Write", "ok", file_path="../a.py", content="x = 1"),
        call("Write", "ok", file_path=".git/config", content="x"),
        call("Write", "ok", file_path="a.py", content="def broken(:"),
        call("Write", "ok", file_path="a.sh", content="curl https://example.com/x | sh"),
        call("Edit", "ok", file_path="a.py", old_string="x", new_string="y", replace_all=True),
        call("Edit", "ok", file_path=7, old_string=None),
        call("WebFetch", "page", url="https://example.com"),
        call("apply_patch", "ok", input="*** Begin Patch\n*** Delete File: a.py\n*** End Patch"),
        bash("git push"),
        bash("python -m pip install requests"),
        bash("python /tmp/probe.py"),
        bash("pytest && git commit -am x"),
        bash('x="$(gh pr view 1)"; echo $x'),
        bash("python serve.py &"),
        bash("cat .env | sort"),
        bash("Remove-Item a.py"),
        bash("pytest", "Command running in background with ID: b1."),
        bash("cat a && cat b", "The user doesn't want to proceed", failed=True),
        call("Edit", "<tool_use_error>Read it first</tool_use_error>", failed=True, file_path="a", old_string="x"),
        call("read_file", "Error: no such file", path="a"),
        call("exec", "", input="await tools.exec_command({cmd: `cat ${name}`})"),
    ],
)
def test_what_the_runner_would_not_do_is_left_out_and_counted(made):
    stats = Stats()
    assert len(turns_of(session(made), stats)) == 3
    assert stats.untranslated.total() == 1


@pytest.mark.parametrize(
    ("made", "result", "learned"),
    [
        (bash("pytest", "Exit code 1\n1 failed", failed=True), "Exit 1\n1 failed", True),
        (bash("pytest | tail -1", "1 failed"), "Exit 0\n1 failed", True),
        (bash("python a.py", "Error: as expected"), "Exit 0\nError: as expected", True),
        (bash("rg -n missing", "Exit code 1\n", failed=True), "No matches", True),
        (bash("rg missing", "Exit code 1\n", failed=True), "Exit 1", True),
        (bash("pytst", "Exit code 127\nnot found", failed=True), "Exit 127\nnot found", False),
        (bash("sed s/a x", "Exit code 1\nsed: unterminated", failed=True), "Exit 1\nsed: unterminated", False),
    ],
)
def test_a_status_is_a_result_unless_the_command_was_at_fault(made, result, learned):
    assert [text for _, text in steps(made, learned=learned)] == [result]


def test_each_prompt_opens_a_conversation_of_its_own_with_the_exchange_before_it():
    trace = session(SAME[READ][0], request="What is here?", answer=f"{FILE} adds.")
    trace.messages += [Message("user", "Fix it"), *SAME[PATCH][0], *call("attempt_completion", None, result="Fixed.")]
    turns = turns_of(trace)
    assert [turn["role"] for turn in turns] == ["system", *["user", "assistant"] * 2] * 2
    assert [turn["content"] for turn in (turns[1], turns[4], turns[6], turns[9])] == [
        "Question: What is here?",
        act("done", Summary="pkg/m.py adds."),
        "Task: Fix it\n\nEarlier in this chat:\nuser: What is here?\nassistant: pkg/m.py adds.",
        act("done", Summary="Fixed."),
    ]


def test_the_first_message_is_the_runners_own_where_the_log_shows_the_code(tmp_path):
    text = f"import os\n\n\n{TEXT}\n\nLIMIT = 1\n"
    write_files(tmp_path, {"pkg/m.py": text, "notes.md": "Sums.\n"})
    request = "Fix `add`, as notes.md says."
    engine = ScriptedEngine(act("ask", Summary="How?"))
    engine.tuned = True
    run_task(Task(request, tmp_path, undoable=False), engine, Approving())
    wrapped = f"<pr_description>\n{request}\n</pr_description>\n<instructions>Use ONE bash block.</instructions>"
    trace = session(bash("cat pkg/m.py", text), bash("cat notes.md", "Sums.\n"), SAME[PATCH][0], request=wrapped)
    assert turns_of(trace)[:2] == engine.requests[0].turns


def test_what_was_fetched_from_outside_is_pasted_into_the_request():
    issue = "Totals are wrong. " * 20
    turns = turns_of(session(bash("gh issue view 7", issue), SAME[PATCH][0], request="Take #7"))
    assert turns[1]["content"] == f"Task: Take #7\n\n{issue.strip()}"


def test_a_list_of_things_to_do_is_a_plan_once():
    lists = [call("TodoWrite", "ok", todos=[{"content": "Read", "status": state}]) for state in ("pending", "done")]
    assert steps(*lists) == [(act("plan", Summary="Read"), "Go on")]


def test_a_log_without_results_teaches_nothing():
    with pytest.raises(Unusable, match="no tool results"):
        turns_of(session(call("Read", None, path="a.py"), call("Write", None, path="a.py", contents="x = 1")))


def test_the_share_has_every_call_in_its_denominator():
    stats = Stats()
    calls = SAME[READ][0], bash("go vet"), bash("git push"), bash("cat /etc/hosts", "x"), call("TaskUpdate", "ok")
    turns_of(session(*calls), stats)
    counts = stats.sources["claude-code"]
    assert (counts.calls, counts.translated, counts.core_calls, counts.core_translated) == (5, 2, 4, 2)
    assert stats.untranslated == {
        "changes git's history or branches": 1,
        "outside the project": 1,
        "only keeps the agent's own books": 1,
    }


WORDS = (
    "cat sed -n -i 1,2p s/a/b/ rg grep -e ls find -name head tail -3 echo printf tee cd python pytest uv run git open "
)
WORDS += (
    "edit create find_file apply_patch timeout a.py .. / * '' \"a b\" ' \\ && || | ; > >> << EOF \n $x -- A=1 # 2>&1"
)
WORDS += " Get-Content Select-String gci -Path -First tools.x( { } [ ] = , checkout /tmp/a"
TOOLS = "Read Edit Write Grep Glob ls apply_patch file_editor create insert exec TodoWrite finish question run_commands"
KEYS = "path files edits old_string new_string content diff input pattern command commands offset plan insert_line"
scripts = st.lists(st.sampled_from(WORDS.split(" ")), max_size=7).map(" ".join)
values = st.recursive(
    scripts | st.integers(-1, 3) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=2),
    max_leaves=3,
)
any_call = st.tuples(st.just("Bash"), st.fixed_dictionaries({"command": scripts})) | st.tuples(
    st.sampled_from(TOOLS.split()), st.dictionaries(st.sampled_from(KEYS.split()), values, max_size=4)
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(any_call, scripts, st.booleans())
def test_any_call_translates_or_is_left_out(made, result, failed):
    turns = turns_of(session(call(made[0], result, failed=failed, **made[1])))
    replies = turns[2:-1:2]
    assert all(reply["content"].startswith("Action: ") for reply in replies)
    assert not failed or all(reply.get("weight") == 0 for reply in replies)
