"""Where logs are: the agents' usual folders, or the files below a path."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from python_vibe.errors import UserError
from python_vibe.files import state_dir
from training.collect.sources import aider, is_session_folder, opencode

_NO_LOGS_INSIDE = (".git", ".hg", ".venv", "node_modules", "site-packages", "__pycache__", "tool-results")


def usual_logs() -> Iterator[Path]:
    """Narrow patterns, so that the agents' settings and credentials are never opened."""
    home, settings = Path.home(), _settings_folder()
    claude = _moved("CLAUDE_CONFIG_DIR", home / ".claude")
    codex = _moved("CODEX_HOME", home / ".codex")
    data = _moved("XDG_DATA_HOME", home / ".local/share")
    tasks = "*/User/globalStorage/{}/tasks/*/api_conversation_history.json"
    extensions = ("saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline")
    mini = _moved("LOCALAPPDATA", home / "AppData/Local") / "mini-swe-agent" if sys.platform == "win32" else settings
    places = [
        (claude, "projects/**/*.jsonl"),
        (codex, "sessions/**/*.jsonl*"),
        (codex, "archived_sessions/**/*.jsonl*"),
        (home, ".cursor/projects/*/agent-transcripts/**/*.jsonl"),
        (home, ".cursor/projects/*/agent-transcripts/**/*.txt"),
        (settings, "Cursor/User/globalStorage/state.vscdb"),
        (_moved("GEMINI_CLI_HOME", home), ".gemini/tmp/*/chats/**/*.json*"),
        (home, ".qwen/*/*/chats/**/*.json*"),
        (data, "opencode/opencode*.db"),
        (data, "opencode/storage/message/*"),
        *((settings, tasks.format(extension)) for extension in extensions),
        *((home, tasks.replace("*", ".*-server/data", 1).format(extension)) for extension in extensions),
        (home, ".cline/data/sessions/*/*.messages.json"),
        (home, ".cline/data/tasks/*/api_conversation_history.json"),
        (Path.cwd(), aider.FILE_NAME),
        (home, aider.FILE_NAME),
        (home, ".pi/agent/sessions/**/*.jsonl"),
        (mini, "mini-swe-agent/*.traj.json"),
        (home, ".openhands/conversations/*/events"),
        (state_dir(), "runs/*.jsonl"),
    ]
    for root, pattern in places:
        yield from (path for path in sorted(root.glob(pattern)) if path.is_file() or is_session_folder(path))


def _settings_folder() -> Path:
    return {
        "darwin": Path.home() / "Library/Application Support",
        "win32": _moved("APPDATA", Path.home() / "AppData/Roaming"),
    }.get(sys.platform, _moved("XDG_CONFIG_HOME", Path.home() / ".config"))


def _moved(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def logs_below(paths: Iterable[Path], on_error: Callable[[OSError], None]) -> Iterator[Path]:
    """Every file, and every folder that is one session, in a stable order."""
    for path in paths:
        if path.is_file():
            yield path
        elif path.is_dir():
            yield from _walk(path.absolute(), on_error)
        else:
            cause = "is not a file or folder" if path.exists() else "does not exist"
            raise UserError(f"{path} {cause}. Name a session log or a folder of them.")


def _walk(top: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    for name, folders, files in os.walk(top, onerror=on_error):
        folder = Path(name)
        if is_session_folder(folder):
            folders.clear()
            yield folder
            continue
        folders[:] = sorted(f for f in folders if f not in _NO_LOGS_INSIDE and not opencode.holds_parts(folder / f))
        yield from filter(Path.is_file, (folder / file for file in sorted(files)))
