"""Upload a run, a dataset or traces to the Hugging Face Hub. A run is exported and evaluated first, if need be."""

import argparse
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from python_vibe.console import Parser, exit_status, print_json, say, working
from python_vibe.errors import UserError, require
from python_vibe.files import claimed, scratch_dir
from training.publish.bundle import Bundle
from training.publish.target import Target, find_target, is_hub_id

if TYPE_CHECKING:
    from training.publish.hub import Upload

# Stands for the account in a dry run, which asks the Hub nothing.
ACCOUNT = "ACCOUNT"


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    target = find_target(args.path)
    require("train,embedded" if target.holds == "model" else "train", "huggingface_hub")
    from training.publish.hub import Repository, account_of, signed_in

    api = None if args.dry_run else signed_in()
    account = account_of(api) if api else ACCOUNT
    repo = args.repo or f"{account}/{target.name}"
    repository = Repository(api, repo, target.holds, public=args.public) if api else None
    if repository:
        repository.check()
        say(f"Publishing {target.path} as {repo} ({_visibility(args)})")
    with _held_still(target), scratch_dir() as stage:
        with working("gathering and checking the files"):
            bundle = _gather(target, repo, args, stage)
        failed = [check for check in bundle.checks if check.status == "failed"]
        upload = repository.upload(bundle) if repository and not failed else None
        if args.json:
            print_json(_result(target, repo, bundle, upload, args) | ({"status": "refused"} if failed else {}))
        elif args.dry_run or upload:
            _print(target, repo, bundle, upload, args)
    if failed:
        raise UserError(f"{'this would not be' if args.dry_run else 'nothing was'} published: {failed[0].detail}.")
    return 0


def _held_still(target: Target) -> AbstractContextManager[None]:
    """No export may take the place of the file that was checked before it has gone up."""
    changeable = target.holds == "model" and os.access(target.export.resolve().parent, os.W_OK)
    return claimed(target.export, wait=True) if changeable else nullcontext()


def _gather(target: Target, repo: str, args: argparse.Namespace, stage: Path) -> Bundle:
    from training.publish.data import add_data
    from training.publish.model import Choices, add_model

    bundle = Bundle(target.holds, stage)
    if target.holds == "model":
        add_model(bundle, target, repo, Choices(**{name: getattr(args, name) for name in Choices.__annotations__}))
    else:
        add_data(bundle, target.path, repo, args.allow)
    bundle.seal()
    return bundle


def _visibility(args: argparse.Namespace) -> str:
    return "public" if args.public else "private"


def _result(
    target: Target, repo: str, bundle: Bundle, upload: "Upload | None", args: argparse.Namespace
) -> dict[str, object]:
    return {
        "status": ("published" if upload.changed else "unchanged") if upload else "dry_run",
        "source": target.path,
        "holds": target.holds,
        "repo": repo,
        "visibility": _visibility(args),
        "files": [{"path": name, "bytes": path.stat().st_size} for name, path in bundle.files.items()],
        "checks": [asdict(check) for check in bundle.checks],
        **({"url": upload.url, "commit": upload.commit, "removed": upload.removed} if upload else {}),
    }


def _print(target: Target, repo: str, bundle: Bundle, upload: "Upload | None", args: argparse.Namespace) -> None:
    from rich.filesize import decimal

    for name, path in bundle.files.items():
        print(f"{decimal(path.stat().st_size):>10}  {name}")
    for name in upload.removed if upload else ():
        print(f"{'removed':>10}  {name}")
    print()
    for check in bundle.checks:
        print(f"{check.status:>10}  {check.name}: {check.detail}")
    print()
    if not upload:
        print(f"Dry run of {target.path} as {repo} ({_visibility(args)}). Nothing was uploaded.")
    else:
        done = "Published and verified" if upload.changed else "Already up to date"
        print(f"{done}: {upload.url} ({_visibility(args)})")


def _hub_id(text: str) -> str:
    if not is_hub_id(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not OWNER/NAME in letters, digits, dots, dashes and underscores")
    return text


def _parser() -> Parser:
    parser = Parser(
        prog="python -m training.publish",
        description=__doc__,
        example="python -m training.publish adapters/python-vibe-0.5b --dry-run",
    )
    add = parser.add_argument
    add(
        "path",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="a run, a dataset folder or a file of traces (default: the latest run in adapters/)",
    )
    add("--repo", type=_hub_id, metavar="OWNER/NAME", help="default: your account, and the recipe's or folder's name")
    add("--public", action="store_true", help="let anyone see it (default: private)")
    add("--dry-run", action="store_true", help="list the files and checks; needs no token or network")
    add("--allow", action="append", default=[], metavar="VALUE", help="a harmless value that the scan must pass")
    add("--json", action="store_true", help="print the result as JSON")
    add = parser.add_argument_group("for a run").add_argument
    add("--skip-gate", action="store_true", help="publish a model that has not passed the gate; its card says so")
    add("--accept-recall", action="store_true", help="make a model public although it recalls training rows")
    add("--data", type=Path, metavar="DIR", help="the run's dataset, for the recall probe, if it has moved")
    add("--base-model", type=_hub_id, metavar="OWNER/NAME", help="the Hub's name for a base that is a local folder")
    return parser


if __name__ == "__main__":
    sys.exit(exit_status(main))
