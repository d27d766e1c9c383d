"""The command that adds an optional extra to this very installation."""

import json
import shlex
import subprocess
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

DISTRIBUTION = "python-vibe-lab"


def install_advice(extra: str) -> str:
    """Names this interpreter, which may not be the one on PATH, and a path or URL, since this is not on PyPI."""
    if not (target := _target(extra)):
        return f'In a clone of python-vibe, run: pip install ".[{extra}]"'
    python = sys.executable
    pip = [python, "-m", "pip", "install"] if find_spec("pip") else ["uv", "pip", "install", "--python", python]
    return "Run: " + (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)([*pip, *target])


def _target(extra: str) -> list[str] | None:
    """Where the installer recorded that it found this package (PEP 610), if that is still there and has the extra."""
    installed = next(iter(metadata.distributions(name=DISTRIBUTION)), None)
    if not installed or not set(extra.split(",")) <= set(installed.metadata.get_all("Provides-Extra", ())):
        return None
    if not (record := installed.read_text("direct_url.json")):
        return None
    origin = json.loads(record)
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        # pip records a repository's address unescaped, and older releases want a host in it.
        url = quote(url, safe="%/:@[]").replace("file:///", "file://localhost/")
        return [f"{DISTRIBUTION}[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    if not url.startswith("file:"):
        return [f"{DISTRIBUTION}[{extra}] @ {url}"]
    if not (path := Path(url2pathname(urlsplit(url).path))).exists():
        return None
    return [*["--editable"] * origin.get("dir_info", {}).get("editable", False), f"{path}[{extra}]"]
