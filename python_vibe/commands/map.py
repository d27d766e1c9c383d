"""map: the outline that the model gets."""

from argparse import Namespace

from python_vibe.commands.printable import printable
from python_vibe.console import print_json, working
from python_vibe.project.outline import outline
from python_vibe.project.workspace import Workspace


def main(args: Namespace) -> int:
    workspace = Workspace(args.root, args.scope)
    with working("reading the project"):
        text = outline(workspace, args.path, args.budget)
    if args.json:
        print_json({"root": workspace.root, "map": text})
    else:
        print(printable(text))
    return 0
