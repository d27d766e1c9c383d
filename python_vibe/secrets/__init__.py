"""Finding credentials in text."""

from functools import cache

from python_vibe.secrets.assignments import assignment_rules
from python_vibe.secrets.blocks import block_rules
from python_vibe.secrets.disguises import Detector
from python_vibe.secrets.labels import label_rules
from python_vibe.secrets.outputs import output_rules
from python_vibe.secrets.paths import is_secret_file
from python_vibe.secrets.places import place_rules
from python_vibe.secrets.private_keys import private_key_rules
from python_vibe.secrets.scanner import Finding, Rule
from python_vibe.secrets.surroundings import surrounding_rules
from python_vibe.secrets.tables import table_rules
from python_vibe.secrets.vendors import vendor_rules

__all__ = ["Finding", "credential_rules", "find_secrets", "is_secret_file"]


def credential_rules() -> list[list[Rule]]:
    """In the groups that are scanned together, the most specific first."""
    return [
        [*private_key_rules(), *vendor_rules(), *place_rules()],
        [*assignment_rules(), *block_rules(), *table_rules(), *output_rules()],
        label_rules(),
        surrounding_rules(),
    ]


def find_secrets(text: str) -> list[Finding]:
    """The credentials in `text`, in order and without overlap."""
    return _detector().find(text)


@cache
def _detector() -> Detector:
    return Detector(credential_rules())
