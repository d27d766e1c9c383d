"""Errors that a user can fix. Anything else is a bug and keeps its traceback."""

from importlib.util import find_spec


class UserError(Exception):
    """One line that names the cause and the next step."""

    status = 1


class UsageError(UserError):
    """The command was called wrongly."""

    status = 2


def require(extra: str, *modules: str) -> None:
    """Stop with an install command unless the modules of an optional extra are present."""
    for module in modules:
        if find_spec(module) is None:
            from python_vibe.installation import install_advice

            raise UserError(f"{module} is not installed. {install_advice(extra)}")
