"""commit: this chat's changes, under the user's message or a drafted one."""

from python_vibe.commands.chat.git import Repository
from python_vibe.commands.chat.state import Chat
from python_vibe.drafting import Blocked
from python_vibe.errors import UserError
from python_vibe.formats.context import clip, prompt_budget
from python_vibe.formats.prompt import turn

SYSTEM = "You write git commit messages. Reply with one imperative line of at most 60 characters, and nothing else."
_MAX_SUBJECT = 100


def commit(chat: Chat, message: str) -> bool:
    chat.session.refuse_in_dry_run()
    repository = Repository(chat.session.root)
    pending = repository.replay([edits for _, edits in chat.changes])
    if not pending:
        raise UserError("this chat has changed nothing that is left to commit.")
    diff = repository.diff(pending)
    message = message or _draft_message(chat, diff)
    chat.screen.diff(diff)
    chat.screen.say(f"Message: {message}", "bold")
    hooks = (
        "Git's hooks will run, outside the sandbox, on code that the model changed." if repository.has_hooks() else ""
    )
    if not chat.session.supervisor().confirm("Commit this?", warning=hooks):
        return False
    result = f"Committed {repository.commit(pending, message)}"
    chat.screen.result(result)
    chat.changes.clear()
    chat.remember("Commit the changes.", result)
    return True


def _draft_message(chat: Chat, diff: str) -> str:
    """The model's first line or, if that is no use, the first request."""
    engine = chat.session.engine
    requests = [request for request, _ in chat.changes]
    prompt = clip(
        "\n".join(["Requests:", *requests, "", diff]), prompt_budget(engine.context_size) // 2, engine.count_tokens
    )
    try:
        reply = chat.session.draft([turn("system", SYSTEM), turn("user", prompt)]).text
    except Blocked:
        reply = ""
    lines = (line.strip(" `\"'") for line in reply.splitlines() if not line.startswith("```"))
    subject = next(filter(None, lines), "")
    usable = 0 < len(subject) <= _MAX_SUBJECT and not reply.startswith("Action:")
    return subject if usable else " ".join(requests[0].split())[:_MAX_SUBJECT]
