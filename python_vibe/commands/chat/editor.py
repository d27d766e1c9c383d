"""Reading a line at the terminal, with history and completion."""

import re
from collections.abc import Callable, Iterable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output

from python_vibe.files import state_dir
from python_vibe.secrets import find_secrets


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        if not find_secrets(string):
            super().store_string(string)


class _Completer(Completer):
    """Prefixes at the start of a line, and the project's files after it or after a bracket."""

    def __init__(self, words: Iterable[str], files: Callable[[], list[str]]) -> None:
        self._words = list(words)
        self._files = files

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        word = re.split(r"[\s\[]", typed)[-1]
        if word == typed:
            matches = [name + " " * name.endswith(":") for name in self._words if name.startswith(word.lower())]
        else:
            close = "]" * typed.endswith(f"[{word}")
            matches = [path + close for path in self._files() if f"/{word}" in f"/{path}"]
        return (Completion(match, -len(word)) for match in matches)


def typed_lines(words: Iterable[str], files: Callable[[], list[str]]) -> Iterator[str]:
    history = state_dir() / "chat-history"
    history.touch(mode=0o600)
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    editor: PromptSession[str] = PromptSession(
        [("bold ansicyan", "vibe> ")],
        history=_PrivateHistory(history),
        completer=_Completer(words, files),
        complete_while_typing=False,
        reserve_space_for_menu=4,
        key_bindings=keys,
        output=create_output(always_prefer_tty=True),
    )
    while True:
        try:
            yield editor.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
