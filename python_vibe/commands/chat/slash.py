"""The slash commands, which manage the chat itself and ask no model. Each returns whether it succeeded."""

import shlex

from python_vibe.commands.chat.git import in_effect
from python_vibe.commands.chat.state import Chat
from python_vibe.commands.undo import describe, undo_latest
from python_vibe.errors import UserError
from python_vibe.formats.context import prompt_budget
from python_vibe.project.attach import ATTACHMENT, show
from python_vibe.project.search import matching_paths
from python_vibe.project.workspace import file_diff


def add(chat: Chat, text: str) -> bool:
    """All of the named files are added, or none."""
    engine, workspace = chat.session.engine, chat.session.workspace()
    room = prompt_budget(engine.context_size) // 2 - sum(map(engine.count_tokens, chat.added_files()))
    new = [path for path in _paths(chat, text) if path not in chat.added]
    for path in new:
        if not ((found := ATTACHMENT.fullmatch(f"[{path}]")) and found[1] == path):
            raise UserError(f"{path} cannot be attached, since its name is too long or has a bracket or a colon.")
        if (room := room - engine.count_tokens(show(workspace, path))) < 0:
            raise UserError(
                f"with {path}, added files would fill over half of the model's context. "
                f"/drop some, or attach a part, as in [{path}:1-40]."
            )
    chat.added += new
    return _list_added(chat)


def drop(chat: Chat, text: str) -> bool:
    named = _paths(chat, text) if text else list(chat.added)
    if text and not set(named) & set(chat.added):
        raise UserError(f"{text} is not added. /add lists the files that are.")
    chat.added[:] = [path for path in chat.added if path not in named]
    return _list_added(chat)


def _paths(chat: Chat, text: str) -> list[str]:
    """The files that some names, folders and patterns stand for."""
    workspace, paths = chat.session.workspace(), []
    for word in [text] if text and workspace.is_file(text) else split(text):
        word = word[1:-1] if word.startswith("[") and word.endswith("]") else word
        if not (found := matching_paths(workspace, word) if "*" in word else workspace.files(word)):
            raise UserError(f"{word} names no file that may be read.")
        paths += found
    return list(dict.fromkeys(paths))


def split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"the line cannot be split into words: {error}.") from None


def _list_added(chat: Chat) -> bool:
    chat.screen.result(f"Shown with every request: {', '.join(chat.added)}" if chat.added else "No file is added.")
    return True


def diff(chat: Chat, _: str) -> bool:
    """The chat's own changes, without those that were taken back and without the user's edits in between."""
    diffs = []
    for path in sorted({path for _, edits in chat.changes for path in edits}):
        file = chat.session.root / path
        steps = [edits[path] for _, edits in chat.changes if path in edits]
        diffs += [file_diff(path, *step) for step in in_effect(steps, file.read_bytes() if file.is_file() else None)]
    if diffs:
        chat.screen.diff("".join(diffs), as_result=True)
    else:
        chat.screen.say("This chat has no uncommitted change.")
    return True


def model(chat: Chat, name: str) -> bool:
    if name:
        try:
            chat.switch_model(name)
        except UserError as error:
            raise UserError(f"{str(error).rstrip('.')}. The model is still {chat.session.engine.name}.") from None
    chat.screen.result(f"{chat.session.engine.name}, with a context of {chat.session.engine.context_size:,} tokens")
    return True


def undo(chat: Chat, _: str) -> bool:
    chat.session.refuse_in_dry_run()
    undone = undo_latest(chat.session.root)
    if chat.changes and undone.restored == sorted(chat.changes[-1][1]):
        chat.changes.pop()
    chat.screen.result(describe(undone))
    chat.remember("Undo the latest change.", describe(undone))
    return not undone.kept


def clear(chat: Chat, _: str) -> bool:
    chat.forget()
    chat.screen.say("The conversation is forgotten. Its changes stay.")
    return True
