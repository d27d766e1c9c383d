"""Notes, kept in one JSON file."""

import json

NOTES_FILE = "notes.json"
KEEP_BACKUPS = 3


class NoteStore:
    def __init__(self):
        self.notes = {}

    def add_note(self, title, body):
        number = len(self.notes) + 1
        self.notes[number] = {"title": title, "body": body}
        return number

    def dump_notes(self):
        return json.dumps(self.notes, sort_keys=True)
