"""plan: steps that the user approves, carried out in turn and revised when one fails."""

import re

from python_vibe.commands.chat.state import Chat
from python_vibe.errors import UserError
from python_vibe.formats.context import condense, prompt_budget
from python_vibe.formats.prompt import turn
from python_vibe.project.outline import outline

SYSTEM = (
    "You plan work on a Python project. Reply with only a numbered list of at most 6 steps, one line each. "
    "Each step is one change to the code and names its file. Leave out reading, testing and committing."
)
MAX_STEPS = 12
MAX_REVISIONS = 2
_NUMBERED = re.compile(r"^[ *#]{0,4}(?:step )?\d{1,2}[.):]\** +(\S.*)", re.MULTILINE | re.IGNORECASE)
_BULLETED = re.compile(r"^[-*] +(\S.*)", re.MULTILINE)


def plan(chat: Chat, goal: str) -> bool:
    supervisor = chat.session.supervisor()
    done: list[str] = []
    setback = ""
    for _ in range(1 + MAX_REVISIONS):
        steps = _propose(chat, goal, done, setback)
        chat.screen.result(_listed(steps, len(done)))
        chat.remember(f"Plan this: {goal}", _listed(steps, len(done)))
        if chat.session.args.dry_run:
            return True
        if not supervisor.confirm("Follow the revised plan?" if setback else "Follow this plan?"):
            return False
        for step in steps:
            chat.screen.say(f"Step {len(done) + 1}: {step}", "bold")
            outcome = chat.perform(step, supervisor, plan=f"This is one step towards: {goal}{_progress(done)}")
            if not outcome.success:
                break
            done.append(step)
        else:
            chat.screen.say("The plan is done.", "bold green")
            return True
        if supervisor.declined or outcome.stop == "asked":
            break
        left = f" It left changes in {', '.join(outcome.changed)}." if outcome.changed else ""
        setback = f"This step failed: {step}\nWhy: {outcome.reason}.{left}\nList new steps for what remains."
    chat.screen.say(f"The plan stopped at step {len(done) + 1}. /undo takes back one step at a time.", "bold red")
    return False


def _propose(chat: Chat, goal: str, done: list[str], setback: str) -> list[str]:
    session = chat.session
    project = outline(session.workspace(), budget=min(600, prompt_budget(session.engine.context_size) // 5))
    asked = f"Goal: {session.with_attachments(goal)}{_progress(done)}"
    prompt = turn("user", "\n\n".join(filter(None, [f"Project:\n{project}", *chat.added_files(), asked, setback])))
    earlier = [turn(message.role, message.content) for message in chat.earlier()]
    turns = [turn("system", SYSTEM), *earlier, prompt]
    reply = session.draft(condense(turns, prompt_budget(session.engine.context_size), session.engine.count_tokens))
    steps = [step.strip() for step in _NUMBERED.findall(reply.text) or _BULLETED.findall(reply.text)]
    if reply.cut_off or not 0 < len(steps) <= MAX_STEPS:
        raise UserError(f"the model gave no list of 1 to {MAX_STEPS} steps. Reword the goal, or use edit:.")
    return steps


def _progress(done: list[str]) -> str:
    return f"\nAlready done:\n{_listed(done)}" if done else ""


def _listed(steps: list[str], after: int = 0) -> str:
    return "\n".join(f"{number}. {step}" for number, step in enumerate(steps, after + 1))
