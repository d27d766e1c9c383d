"""Finding notes by their words and tags."""

import re

MIN_WORD_LENGTH = 3


def extract_tags(body):
    matches = re.findall(r"#(\w+)", body)
    return sorted(set(matches))


def rank_notes(notes, phrase):
    keywords = [word for word in phrase.lower().split() if len(word) >= MIN_WORD_LENGTH]
    scores = {}
    for number, note in notes.items():
        scores[number] = sum(note["body"].lower().count(word) for word in keywords)
    return sorted(scores, key=scores.get, reverse=True)
