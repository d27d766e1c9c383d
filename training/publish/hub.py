"""A repository on the Hub: whether a bundle may go there, one commit, and a check of what arrived."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import RepositoryNotFoundError
from huggingface_hub.hf_api import RepoFile

from python_vibe import __version__
from python_vibe.console import working
from python_vibe.errors import UserError
from python_vibe.files import scratch_dir
from training.evaluate.gate import EVALUATION
from training.publish.bundle import CARD, RECORD, RUNNER, Bundle, Holds, Record
from training.publish.retries import with_retries
from training.records import read_record

# Their older versions hold no weights and no rows.
_HARMLESS = (".gitattributes", CARD, RECORD, EVALUATION, RUNNER)
Hashes = dict[str, set[str]]


@dataclass(frozen=True)
class Upload:
    url: str
    commit: str
    changed: bool
    removed: list[str]


@dataclass(frozen=True)
class _State:
    commit: str | None
    private: bool
    files: dict[str, Any]
    # The files that the last publish put there.
    ours: list[str]


def signed_in() -> HfApi:
    if not (token := get_token()):
        raise UserError("there is no Hugging Face token. Run `hf auth login`, or set HF_TOKEN to one that may write.")
    return HfApi(token=token, library_name="python-vibe", library_version=__version__)


def account_of(api: HfApi) -> str:
    """Also stops a token that cannot publish, which the Hub would refuse only after an export and an evaluation."""
    account = with_retries(api.whoami, "your account")
    if ((account.get("auth") or {}).get("accessToken") or {}).get("role") == "read":
        raise UserError("your Hugging Face token may only read. Run `hf auth login --force` with one that may write.")
    return account["name"]


class Repository:
    def __init__(self, api: HfApi, name: str, holds: Holds, *, public: bool) -> None:
        self._api, self._name, self._holds, self._public = api, name, holds, public
        self._where = {"repo_id": name, "repo_type": "model" if holds == "model" else "dataset"}

    def check(self) -> None:
        """Stop now, rather than after an export and an evaluation, if the bundle may not go here."""
        with_retries(self._state, self._name)

    def upload(self, bundle: Bundle) -> Upload:
        hashes = bundle.hashes()
        before = with_retries(self._created, self._name)
        if opening := self._public and before.private:
            with_retries(lambda: self._check_history(hashes), self._name)
        commit = with_retries(lambda: self._commit(bundle, hashes), self._name)
        arrived = with_retries(lambda: self._files(commit), self._name)
        if wrong := [
            name for name, path in bundle.files.items() if not _arrived(arrived.get(name), path, hashes[name])
        ]:
            raise UserError(f"{self._name} does not hold {', '.join(wrong)} as sent. Run the same command again.")
        if opening:
            with_retries(lambda: self._api.update_repo_settings(**self._where, private=False), self._name)
        url = f"{self._api.endpoint}/{'datasets/' * (self._holds != 'model')}{self._name}"
        removed = [name for name in before.ours if name not in arrived]
        return Upload(url, commit, changed=commit != before.commit or opening, removed=removed)

    def _state(self) -> _State | None:
        try:
            info = self._api.repo_info(**self._where)
        except RepositoryNotFoundError:
            return None
        if not (info.private or self._public):
            raise UserError(f"{self._name} is public. Add --public to publish there, or name another --repo.")
        files = self._files(info.sha) if info.sha else {}
        record = self._record(info.sha) if RECORD in files else None
        if record and record.holds != self._holds:
            raise UserError(f"{self._name} holds your {record.holds}, which this would replace. Name another --repo.")
        return _State(info.sha, bool(info.private), files, [name for name in files if record and name in record.files])

    def _created(self) -> _State:
        """Creating a repository that exists does not change its visibility, so that is read afterwards."""
        if state := self._state():
            return state
        self._api.create_repo(**self._where, private=not self._public, exist_ok=True)
        if state := self._state():
            return state
        raise UserError(f"your token cannot see {self._name}. Use a token that may write there, or another --repo.")

    def _files(self, commit: str) -> dict[str, Any]:
        tree = self._api.list_repo_tree(**self._where, revision=commit, recursive=True)
        return {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}

    def _record(self, commit: str | None) -> Record | None:
        with scratch_dir() as folder:
            path = self._api.hf_hub_download(**self._where, filename=RECORD, revision=commit, cache_dir=folder)
            return read_record(Path(path), Record)

    def _check_history(self, hashes: Hashes) -> None:
        """A repository goes public with all its commits, and only the files in hand have been checked for that."""
        for commit in self._api.list_repo_commits(**self._where):
            for name, file in self._files(commit.commit_id).items():
                if name.partition("/")[0] not in _HARMLESS and _hash(file) not in hashes.get(name, ()):
                    raise UserError(
                        f"{self._name} is private, and going public would also show another {name} in its history. "
                        "Name a new --repo, or change its visibility on the Hub."
                    )

    def _commit(self, bundle: Bundle, hashes: Hashes) -> str:
        state = self._created()
        same = {name for name, file in state.files.items() if _hash(file) in hashes.get(name, ())}
        with working("preparing the upload"):
            additions = [CommitOperationAdd(name, path) for name, path in bundle.files.items() if name not in same]
        # Given several large files, the library may send them from threads, and Ctrl-C then waits for them all.
        for addition in additions:
            self._api.preupload_lfs_files(**self._where, additions=[addition], free_memory=False)
        operations = [*additions, *(CommitOperationDelete(name) for name in state.ours if name not in bundle.files)]
        if state.commit and not operations:
            return state.commit
        message = f"Publish the {self._holds} with python-vibe {__version__}"
        with working("committing"):
            return self._api.create_commit(
                **self._where, operations=operations, commit_message=message, parent_commit=state.commit
            ).oid


def _hash(file: Any) -> str:
    return file.lfs.sha256 if file.lfs else file.blob_id


def _arrived(file: Any, path: Path, hashes: set[str]) -> bool:
    """A file that Xet alone stores has no hash that we can compute. Xet checks its parts on the way."""
    return (
        bool(file)
        and file.size == path.stat().st_size
        and (_hash(file) in hashes or bool(file.xet_hash and not file.lfs))
    )
