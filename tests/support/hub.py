"""A loopback Hugging Face Hub for the real client: repositories, commits, large files and downloads."""

import base64
import hashlib
import json
import os
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

from tests.support.engines import respond, running

ACCOUNT, TOKEN, READ_TOKEN, NARROW_TOKEN = "me", "write-token", "read-token", "fine-grained-token"
LARGE = (".gguf", ".safetensors", ".whl")
_NAME = r"(?P<name>[\w.-]+/[\w.-]+?)"
_API, _WEB = rf"/api/(?P<kind>model|dataset)s/{_NAME}", rf"(?:/(?P<kind>dataset)s)?/{_NAME}"
ROUTES = {
    r"GET /api/whoami-v2": "_whoami",
    r"POST /api/repos/create": "_create",
    r"POST /api/validate-yaml": "_validate",
    r"PUT /storage/(?P<oid>\w+)": "_store",
    rf"GET {_API}(?:/revision/(?P<revision>[^/]+))?": "_info",
    rf"GET {_API}/tree/(?P<revision>[^/]+)": "_tree",
    rf"GET {_API}/commits/main": "_history",
    rf"PUT {_API}/settings": "_settings",
    rf"POST {_API}/preupload/main": "_preupload",
    rf"POST {_API}/commit/main": "_commit",
    rf"POST {_WEB}\.git/info/lfs/objects/batch": "_batch",
    rf"(?:GET|HEAD) {_WEB}/resolve/(?P<revision>[^/]+)/(?P<path>.+)": "_download",
}


def refusal(status, message, code=""):
    return status, {"error": message}, {"X-Error-Message": message, "X-Error-Code": code}


def in_lfs(path, size):
    return path.endswith(LARGE) or size > 10_000_000


def oid_of(path, data):
    if in_lfs(path, len(data)):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


@dataclass
class Repo:
    name: str
    private: bool
    # The files of each commit, oldest first.
    commits: dict = field(default_factory=dict)

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]

    def at(self, revision):
        """Every branch and tag is the head."""
        return revision if revision in self.commits else self.head

    def commit(self, files):
        summary = repr([*self.commits, *(path + oid_of(path, data) for path, data in sorted(files.items()))])
        self.commits[hashlib.sha1(summary.encode()).hexdigest()] = dict(files)


class Hub:
    def __init__(self):
        self.url = ""
        self.repos, self.storage = {}, {}
        self.requests = []
        # Called with the request's line and a function that serves it. It gives the reply, or None to hang up.
        self.intercept = lambda line, serve: serve()

    def add(self, name, files, *, private=False, kind="model"):
        repo = self.repos[kind, name] = Repo(name, private)
        repo.commit(files)
        return repo

    def repo(self, name, kind="model"):
        return self.repos[kind, name]

    def fail(self, part, *replies):
        """Answer the next requests whose line holds `part` with `replies`."""
        pending = list(replies)
        self.intercept = lambda line, serve: pending.pop(0) if pending and part in line else serve()

    def environment(self, scratch, token=None):
        """For a process that talks to this Hub alone."""
        settings = {"HF_ENDPOINT": self.url, "HF_HOME": str(scratch), "HF_HUB_CACHE": str(scratch / "hub")}
        switches = dict.fromkeys(("HF_HUB_DISABLE_XET", "HF_HUB_DISABLE_UPDATE_CHECK", "HF_HUB_DISABLE_TELEMETRY"), "1")
        settings |= {"HF_HUB_OFFLINE": "0", "HF_TOKEN": token or "", "no_proxy": "127.0.0.1"}
        return os.environ | settings | switches

    def connect(self, monkeypatch, scratch, token=None):
        """The same for this process, whose client read its settings on import."""
        from huggingface_hub import constants, hf_api

        for name, value in self.environment(scratch, token).items() - os.environ.items():
            monkeypatch.setenv(name, value)
        for name, value in {
            "ENDPOINT": self.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": self.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HOME": str(scratch),
            "HF_HUB_CACHE": str(scratch / "hub"),
            "HF_TOKEN_PATH": str(scratch / "token"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", self.url)

    def serve(self, line, token, body):
        found = next(((match, to) for route, to in ROUTES.items() if (match := re.fullmatch(route, line))), None)
        if not found:
            return refusal(404, "No such route", "EntryNotFound")
        arguments, handler = found[0].groupdict(), getattr(self, found[1])
        writes = line.startswith(("POST", "PUT")) and handler not in (self._store, self._validate)
        if token not in (None, TOKEN, READ_TOKEN, NARROW_TOKEN) or (not token and (writes or handler == self._whoami)):
            return refusal(401, "Invalid credentials in Authorization header")
        if writes and token != TOKEN:
            return refusal(403, "You don't have the rights to write here")
        if "name" in arguments:
            repo = arguments["repo"] = self.repos.get((arguments.pop("kind") or "model", arguments.pop("name")))
            if not repo or (repo.private and not token):
                return refusal(404 if token else 401, "Repository not found", "RepoNotFound")
        return handler(token if handler == self._whoami else body, **arguments)

    def _whoami(self, token):
        role = {TOKEN: "write", READ_TOKEN: "read", NARROW_TOKEN: "fineGrained"}[token]
        return 200, {"type": "user", "name": ACCOUNT, "auth": {"type": "access_token", "accessToken": {"role": role}}}

    def _create(self, body):
        asked = json.loads(body)
        kind, name = asked.get("type", "model"), f"{asked['organization'] or ACCOUNT}/{asked['name']}"
        url = {"url": f"{self.url}/{'datasets/' * (kind == 'dataset')}{name}"}
        if (kind, name) in self.repos:
            return 409, url | {"error": "You already created this repo"}
        self.add(name, {".gitattributes": b""}, private=asked.get("visibility") == "private", kind=kind)
        return 200, url

    def _validate(self, body):
        metadata = yaml.safe_load(json.loads(body)["content"].split("---\n")[1])
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", metadata.get("base_model", "a/b")):
            return 400, {"errors": [{"message": '"base_model" is not a model id'}]}
        return 200, {}

    def _info(self, _, repo, revision):
        sha = repo.at(revision)
        siblings = [{"rfilename": path} for path in repo.commits[sha]]
        return 200, {"id": repo.name, "sha": sha, "private": repo.private, "siblings": siblings}

    def _tree(self, _, repo, revision):
        entries = []
        for path, data in repo.commits[repo.at(revision)].items():
            entry = {"type": "file", "path": path, "size": len(data), "oid": oid_of(path, data)}
            if in_lfs(path, len(data)):
                entry |= {"lfs": {"oid": entry["oid"], "size": len(data), "pointerSize": 130}, "oid": entry["oid"][:40]}
            entries.append(entry)
        return 200, entries

    def _history(self, _, repo):
        details = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "title": "", "message": ""}
        return 200, [details | {"id": sha} for sha in reversed(repo.commits)]

    def _settings(self, body, repo):
        repo.private = json.loads(body)["visibility"] == "private"
        return 200, {}

    def _preupload(self, body, repo):
        files = [
            {"path": path, "uploadMode": "lfs" if in_lfs(path, size) else "regular", "shouldIgnore": False}
            | ({"oid": oid_of(path, repo.files[path])} if path in repo.files else {})
            for path, size in ((file["path"], file["size"]) for file in json.loads(body)["files"])
        ]
        return 200, {"files": files}

    def _batch(self, body, repo):
        objects = json.loads(body)["objects"]
        for wanted in objects:
            if wanted["oid"] not in self.storage:
                wanted["actions"] = {"upload": {"href": f"{self.url}/storage/{wanted['oid']}"}}
        return 200, {"objects": objects}

    def _store(self, body, oid):
        if hashlib.sha256(body).hexdigest() != oid:
            return refusal(400, "The content does not match its hash")
        self.storage[oid] = body
        return 200, {}

    def _commit(self, body, repo):
        header, *changes = map(json.loads, body.splitlines())
        if header["value"].get("parentCommit", repo.head) != repo.head:
            return refusal(412, "A commit has happened since")
        files = dict(repo.files)
        for key, value in ((change["key"], change["value"]) for change in changes):
            if key == "deletedFile":
                del files[value["path"]]
            else:
                files[value["path"]] = (
                    base64.b64decode(value["content"]) if key == "file" else self.storage[value["oid"]]
                )
        repo.commit(files)
        return 200, {"commitUrl": f"{self.url}/{repo.name}/commit/{repo.head}", "commitOid": repo.head}

    def _download(self, _, repo, revision, path):
        sha = repo.at(revision)
        if (data := repo.commits[sha].get(path)) is None:
            return refusal(404, "Entry not found", "EntryNotFound")
        return 200, data, {"X-Repo-Commit": sha, "ETag": f'"{oid_of(path, data)}"'}


@contextmanager
def loopback_hub():
    hub = Hub()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = unquote(urlsplit(self.path).path)
            hub.requests.append((self.command, path))
            line, token = f"{self.command} {path}", self.headers.get("Authorization", "").partition(" ")[2] or None
            if (reply := hub.intercept(line, lambda: hub.serve(line, token, body))) is None:
                return
            respond(self, *reply)

        do_HEAD = do_POST = do_PUT = do_GET

    with running(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}"
        yield hub
