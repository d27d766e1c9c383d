"""Learning account names from home folders, and knowing which names are also ordinary words."""

import builtins
import keyword
import sys
from collections.abc import Iterator

from python_vibe.secrets.scanner import compiled

# Accounts that are nobody's, stand-ins for a name, and what follows /home or /Users in a web route.
_NOBODY_WORDS = """
    admin user username name you yourname your-name your_name yourusername your-username your_username youruser me
    myuser someone example foo root runner runneradmin ubuntu debian ec2-user vagrant jovyan linuxbrew vscode
    codespace node circleci travis jenkins docker app appuser www www-data nobody daemon git postgres mysql nginx ftp
    hadoop sandbox agent shared public default guest all administrator index about dashboard settings profile login
    home page list create search components views static assets images src bin lib docs api id wheel staff system
    unknown
"""
_NOBODY = frozenset(_NOBODY_WORDS.split())
# Words of code and prose that are also names of accounts or people. Such a name goes only where it names an account.
_ORDINARY_WORDS = """
    dev devel developer test tester testing demo build builder deploy work worker data main master server
    service client web code coder core local dummy temp tmp student owner manager operator support info office lab pi
    python django flask linux mac apple windows cloud ops devops backup media project projects workspace analyst
    engineer bot ai ml db ci art ash bell best bill black block blue bob brown buck bush case chase chip clay cliff
    cook cross dale dawn day dean dot drew earl early faith field fields ford fox frank free gene glen good grace
    grant gray green grey guy hall hand head heath hill hope hunt hunter ivy jack jade jay job june key king lane law
    lee light link little long love low major march mark marks mason mat max may miles min moon new nick norm north
    page park pat patch pay penny pierce pop post power price ray read reed rich ring rob rock rod rose ruby rust sage
    sam sharp short sky small snow star stone storm street strong sue summer sun swift tab tag van victor wade walker
    wall ward watt web well wells west white will winter wolf wood young julia ada pascal adam bert hugo april august
    angle alpha beta delta neo zero one ghost shadow spark hello
    airflow celery jupyter ansible odoo superset sentry mlflow prefect dagster conda anaconda gunicorn uwsgi tomcat
    oracle redis mongodb elasticsearch kafka grafana prometheus gitlab ollama homeassistant
"""
_ORDINARY = frozenset(_ORDINARY_WORDS.split())
_SEPARATOR = r"(?:\\{0,4}/|\\{1,8}|%2[Ff]|%5[Cc]|-)"
# What may come before /home or /Users: not a URL's host or a folder of the project.
_ROOT = (
    r"(?:^|[^\w.~}>)\]*/\\-]|://|\\[nrt]|\[[\d;]*[mK]|%[0-9A-F]{2}|\b(?:[a-z]|cygdrive|mnt|host_mnt|var|usr|export|private"
    r"|nfs|gpfs|lustre|scratch|cluster|data|Data|[Uu]buntu[\w.-]*|Debian|(?:Volumes|mnt|net)/[^/]+)|(?<!\w)-[A-Za-z]"
    r"|\.\./\.\.|\\\\[\w.$-]+)[/\\]{1,8}\Z|(?:%2[Ff]|%5[Cc])\Z"
)
_HOME = rf"(?i)(?:home|users){_SEPARATOR}\Z|(?<![^\s\0\"'])~\Z"
_FLATTENED_ROOT = r"(?:[/\\]--?|(?:^|[\s\0\"'])-|\b[A-Za-z]--|projects[/\\])\Z"
_ACCOUNT = r"[^\x00-/:-@\[-^`{-\xbf\u2000-\u303f](?:[\w.-]|[^\x00-\xbf\u2000-\u303f]){0,31}[\w.-]*"


def is_personal_account(name: str) -> bool:
    name = name.lower()
    return name not in _NOBODY and not compiled(
        r"user\d+$|redacted|\d+$|xxx|.*\.(?:html?|py|[jt]sx?|php|vue|md|txt|json|css|png)$"
    ).match(name)


def is_ordinary(word: str) -> bool:
    """Whether replacing `word` everywhere would damage code or prose."""
    word = word.lower()
    if len(word) < 3 and word.isascii():
        return True
    if word in _ORDINARY or word in _NOBODY or keyword.iskeyword(word):
        return True
    return word in sys.stdlib_module_names or hasattr(builtins, word)


def follows_home(text: str, at: int) -> bool:
    return text.endswith(("/home/", "/Users/"), 0, at) or bool(compiled(_HOME).search(text, max(at - 13, 0), at))


def home_owners(text: str) -> list[str]:
    """The accounts whose home folders `text` names, in order of first appearance."""
    owners: dict[str, None] = {}
    first_words = set()
    for _, name, flattened in sorted([*_homes(text, "home"), *_homes(text, "sers")]):
        # Agents name a project's folder after its path: /home/jo-ann/app becomes -home-jo-ann-app.
        if not (flattened and name in first_words):
            owners[name] = None
            first_words.add(compiled("[^A-Za-z0-9]").split(name)[0])
    return list(owners)


def _homes(text: str, ending: str) -> Iterator[tuple[int, str, bool]]:
    """Searching for a literal, and looking at each name once, keeps this fast on logs that are full of paths."""
    seen = set()
    windows_surname = r"(?:(?<!-) [A-Z][\w.-]{1,20}(?=[/\\]))?"
    for match in compiled(rf"{ending}(?:(?<=e)s|(?<=e)\d)?({_SEPARATOR})({_ACCOUNT}{windows_surname})").finditer(text):
        if match[2] in seen:
            continue
        start = match.start() - (ending == "sers")
        lead = text[max(start - 40, 0) : start]
        folder = text[start : match.start() + len(ending)]
        if (
            folder != "home"
            and folder != "Users"
            and not (folder == "users" and compiled(r"\b(?:[A-Za-z]:?|scratch|nfs)[/\\]+\Z").search(lead))
        ):
            continue
        flattened = match[1] == "-"
        if compiled(_FLATTENED_ROOT if flattened else _ROOT).search(lead):
            seen.add(match[2])
            name = match[2].partition("-")[0] if flattened else match[2].rstrip(".-")
            if is_personal_account(name):
                yield start, name, flattened
