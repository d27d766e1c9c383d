"""The program in a warm sandbox. Each line of input is a command with its project, and is run in a fork."""

import gc
import json
import os
import runpy
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn


def main() -> None:
    with open(os.dup(0)) as orders, open(os.dup(1), "w") as answers, open(os.devnull, "r+b") as nothing:
        _redirect(nothing, 0, 1, 2)
        with suppress(ImportError):
            import pytest

            # A run that finds no tests imports the rest of what a run needs.
            pytest.main(["--disable-plugin-autoload"])
        gc.freeze()
        for line in orders:
            print(json.dumps(_run(*json.loads(line))), file=answers, flush=True)


def _run(
    arguments: list[str], original: str, files: dict[str, str], outputs: list[str]
) -> tuple[int, str, dict[str, str]]:
    """The status, the output, and those of the `outputs` that the command left in its temporary folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        (root := Path(folder, "project")).mkdir()
        for name, data in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(bytes.fromhex(data))
        if not (child := os.fork()):
            _redirect(output, 1, 2)
            os.closerange(3, output.fileno())
            os.chdir(root)
            tempfile.tempdir = os.environ["TMPDIR"] = folder
            for name in outputs:
                arguments = [word.replace(f"$TMPDIR/{name}", f"{folder}/{name}") for word in arguments]
            _become_python(*arguments)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        output.seek(0)
        written = {name: Path(folder, name).read_bytes() for name in outputs if Path(folder, name).is_file()}
        fetched = {name: data.replace(bytes(root), os.fsencode(original)).hex() for name, data in written.items()}
        return status, output.read().decode(errors="replace").replace(str(root), original), fetched


def _become_python(flags: str, target: str, *arguments: str) -> NoReturn:
    sys.argv = [flags, *arguments]
    sys.path[:0] = [] if set(flags) & set("IP") else [os.getcwd()]
    status = 1
    try:
        if flags == "-m":
            runpy.run_module(target, run_name="__main__", alter_sys=True)
        else:
            exec(target, {"__name__": "__main__"})
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _redirect(file: IO[bytes], *streams: int) -> None:
    for stream in streams:
        os.dup2(file.fileno(), stream)


if __name__ == "__main__":
    main()
