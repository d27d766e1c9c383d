"""Small real projects, and runs of the agent on them."""

from python_vibe.agent.loop import run_task
from python_vibe.agent.task import Supervisor, Task
from tests.support.scripted import ScriptedEngine


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


class Approving(Supervisor):
    def __init__(self, *, writes=True, commands=True):
        self.allow_writes, self.allow_commands = writes, commands
        self.writes, self.commands, self.results = [], [], []

    def on_result(self, action, result):
        self.results.append(result)

    def approve_write(self, path, diff, *, shrinks):
        self.writes.append((path, diff, shrinks))
        return self.allow_writes

    def approve_command(self, argv, *, sandboxed):
        self.commands.append(argv)
        return self.allow_commands


def run_script(root, *replies, request="Do it", supervisor=None, tuned=False, **options):
    """The outcome, and what the model was told after each reply."""
    supervisor = supervisor or Approving()
    engine = ScriptedEngine(*replies)
    engine.tuned = tuned
    return run_task(Task(request, root, **options), engine, supervisor), supervisor.results
