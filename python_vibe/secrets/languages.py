"""The words for a password and for a key or token, in the most used languages. Each pattern is valid in `re` and RE2."""

ENGLISH_PASSWORD = r"(?:(?i:pass(?:word|wd|phrase|code)s?|secret|credentials?)|\b(?:pwd?|PWD?|[Cc]reds))"
ENGLISH_KEY = (
    r"(?:(?i:token|bearer|api[_ -]?key)|\b(?:[Tt]he|[Mm]y|[Tt]his|[Oo]ur|[Yy]our|[Nn]ew|access|licen[cs]e|private) key"
    r"|(?:ecovery|ackup|ctivation|ccess) code)"
)
_PASSWORDS = "senha"
_KEYS = "clave"
FOREIGN_PASSWORD = f"(?:{_PASSWORDS})"
FOREIGN_KEY = f"(?:{_KEYS})"
