"""What a chat remembers from one request to the next."""

from python_vibe.agent.task import Outcome
from python_vibe.commands.logs import keep_log
from python_vibe.commands.session import Session
from python_vibe.commands.supervisor import TerminalSupervisor
from python_vibe.formats.context import ContextError, clip, condense, prompt_budget
from python_vibe.formats.prompt import Turn, restore, turn
from python_vibe.formats.trace import Message
from python_vibe.project.workspace import Edits

SYSTEM = (
    "You are a concise assistant to a Python programmer. You cannot change files or run code in this conversation: "
    "the user does that by starting a line with edit: or run:."
)
# How much of the latest exchanges a task is told, so that "fix that" means something.
_RECENT_TURNS = 4
_RECENT_TOKENS = 300


class Chat:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.screen = session.screen
        # What this chat has changed and not yet committed, oldest first, with the request behind each.
        self.changes: list[tuple[str, Edits]] = []
        self._turns: list[Turn] = []
        self._trace = session.new_trace()

    def talk(self, text: str) -> str:
        engine = self.session.engine
        prompt = self.session.with_attachments(text)
        turns = [turn("system", SYSTEM), *self._turns, turn("user", prompt)]
        budget = prompt_budget(engine.context_size)
        try:
            fitted = condense(turns, budget, engine.count_tokens)
        except ContextError:
            fitted = condense([turns[0], turns[-1]], budget, engine.count_tokens)
        if fitted is not turns:
            self.screen.say("The context is full, so earlier messages were shortened.", "yellow")
        reply = self.session.draft(fitted)
        self._turns = [*fitted[1:], turn("assistant", reply.text)]
        self._trace.messages += [Message("user", prompt), Message("assistant", reply.text)]
        keep_log(self._trace)
        return reply.text + ("\n[cut off at the length limit]" if reply.cut_off else "")

    def perform(
        self, request: str, supervisor: TerminalSupervisor, *, question: bool = False, plan: str = ""
    ) -> Outcome:
        try:
            outcome, _ = self.session.perform(request, supervisor, question=question, context=plan or self.recent())
        finally:
            if supervisor.aborted:
                self.record(request, supervisor.aborted.edits)
                supervisor.aborted = None
        self.record(request, outcome.edits)
        self.session.report(outcome)
        verdict = outcome.summary if outcome.success else outcome.words or f"Not done. {outcome.reason}"
        self.remember(request, f"{verdict}\n{outcome.diff}".strip())
        return outcome

    def record(self, request: str, edits: Edits) -> None:
        if edits and not self.session.args.dry_run:
            self.changes.append((request, edits))

    def remember(self, request: str, result: str) -> None:
        engine = self.session.engine
        shown = clip(result, prompt_budget(engine.context_size) // 4, engine.count_tokens)
        self._turns += [turn("user", request), turn("assistant", shown)]

    def recent(self) -> str:
        count = self.session.engine.count_tokens
        lines = [
            f"{t['role']}: {clip(restore(t['content']), _RECENT_TOKENS, count)}" for t in self._turns[-_RECENT_TURNS:]
        ]
        return "\n".join(["Earlier in this chat:", *lines]) if lines else ""

    def forget(self) -> None:
        self._turns = []
        self._trace = self.session.new_trace()
