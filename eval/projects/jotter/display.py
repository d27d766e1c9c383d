"""Showing notes in a terminal."""

import textwrap

PREVIEW_WIDTH = 60
BULLET = "*"


def make_preview(body):
    flattened = " ".join(body.split())
    return textwrap.shorten(flattened, PREVIEW_WIDTH)


def render_list(notes):
    rows = []
    for note in notes.values():
        rows.append(f"{BULLET} {note['title']}")
    return "\n".join(rows)
