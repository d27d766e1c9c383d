"""Each project's last conversation, kept in the user's private state folder for `chat --continue`."""

from pathlib import Path

import msgspec

from python_vibe.errors import UserError
from python_vibe.files import write_atomic
from python_vibe.formats.trace import Versioned
from python_vibe.project.shelves import shelf
from python_vibe.project.workspace import Edits
from python_vibe.secrets import find_secrets

VERSION = 1
MASK = "[secret]"


class Conversation(msgspec.Struct):
    version: int = VERSION
    # Each request with its answer, or with an account of what it did.
    exchanges: list[tuple[str, str]] = []
    # The files that are shown with every request.
    added: list[str] = []
    # What the chat has changed and not yet committed, oldest first, with the request behind each.
    changes: list[tuple[str, Edits]] = []


class SavedChat:
    """Secrets are masked in all that was said. The changed files are kept as they are, as in the backups."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._path = shelf(root, "chats").with_suffix(".json")
        # A chat in which nothing happens does not replace the last one.
        self._stored = msgspec.json.encode(Conversation())
        self._scanned: set[str] = set()
        self._secrets: set[str] = set()

    def load(self) -> Conversation:
        try:
            self._stored = self._path.read_bytes()
            if (version := msgspec.json.decode(self._stored, type=Versioned).version) > VERSION:
                raise UserError(f"{self._path} has version {version}. Upgrade python-vibe to continue it.")
            return msgspec.json.decode(self._stored, type=Conversation)
        except FileNotFoundError:
            raise UserError(f"there is no conversation to continue in {self._root}. Leave out --continue.") from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise UserError(f"{self._path} is damaged ({error}). Leave out --continue to start anew.") from None

    def save(self, conversation: Conversation) -> None:
        said = {text for exchange in conversation.exchanges for text in exchange}
        for text in (said | {request for request, _ in conversation.changes}) - self._scanned:
            self._secrets.update(text[found.start : found.end] for found in find_secrets(text))
            self._scanned.add(text)
        exchanges = [(self._masked(request), self._masked(answer)) for request, answer in conversation.exchanges]
        changes = [(self._masked(request), edits) for request, edits in conversation.changes]
        data = msgspec.json.encode(Conversation(VERSION, exchanges, conversation.added, changes))
        if data != self._stored:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomic(self._path, data, mode=0o600)
            self._stored = data

    def _masked(self, text: str) -> str:
        """A secret is masked wherever it recurs, also without the words that gave it away."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text
