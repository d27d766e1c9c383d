"""Finding credentials in text."""

from functools import cache

from python_vibe.secrets.paths import is_secret_file
from python_vibe.secrets.scanner import Finding, Rule, Scanner, merge, narrow
from python_vibe.secrets.vendors import vendor_rules

__all__ = ["Finding", "credential_rules", "find_secrets", "is_secret_file"]


def credential_rules() -> list[Rule]:
    return vendor_rules()


def find_secrets(text: str) -> list[Finding]:
    """The credentials in `text`, in order and without overlap."""
    return merge(_scanner().scan(text, narrow(text)))


@cache
def _scanner() -> Scanner:
    return Scanner(credential_rules())
