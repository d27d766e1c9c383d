"""A chat's one conversation: every request is told of the earlier ones, whichever prefix they had."""

from contextlib import suppress

from python_vibe.agent.talk import Talk
from python_vibe.agent.task import Outcome
from python_vibe.commands.chat.saved import Conversation, SavedChat
from python_vibe.commands.logs import keep_log
from python_vibe.commands.session import Session, is_question
from python_vibe.commands.supervisor import TerminalSupervisor
from python_vibe.errors import UserError
from python_vibe.formats.context import ContextError, clip, condense, prompt_budget
from python_vibe.formats.prompt import Turn, restore, turn
from python_vibe.formats.trace import Message
from python_vibe.project.attach import attachments, show
from python_vibe.project.workspace import Edits, Refused


class Chat:
    def __init__(self, session: Session, *, resume: bool = False) -> None:
        self.session = session
        self.screen = session.screen
        self._saved = SavedChat(session.root)
        self._conversation = self._saved.load() if resume else Conversation()
        self.exchanges = self._conversation.exchanges
        self.added = self._conversation.added
        self.changes = self._conversation.changes
        self._start()

    def _start(self) -> None:
        """Begin a new log, and fit the conversation to the model anew."""
        session = self.session
        self._talk = Talk(session.engine, session.workspace(), session.supervisor(), session.draft, self._as_turns())
        self._trace = self.session.new_trace()

    def talk(self, text: str) -> str | None:
        """The reply to plain text, or None if it is a question for `ask`.

        A tuned model has learned to read a project only when it is asked in that way.
        """
        session, talk = self.session, self._talk
        files, attached = self.added_files(), attachments(session.workspace(), text)
        named = [] if attached else talk.named_code(text)
        if session.engine.tuned and named and is_question(text):
            return None
        shown = [*files, *(earlier["content"] for earlier in talk.turns[-2:])]
        named = [code for code in named if not any(code.partition("\n")[2] in whole for whole in shown)]
        prompt = "\n\n".join([text, *attached, *named])
        reply = talk.answer(prompt, files, session.args.max_steps)
        self.exchanges.append((prompt, reply.text))
        self._trace.messages += [Message("user", prompt), *talk.looked_up, Message("assistant", reply.text)]
        keep_log(self._trace)
        return reply.text + ("\n[cut off at the length limit]" if reply.cut_off else "")

    def perform(
        self, request: str, supervisor: TerminalSupervisor, *, question: bool = False, plan: str = ""
    ) -> Outcome:
        self.added_files()
        task = " ".join([request, *(f"[{path}]" for path in self.added)])
        try:
            outcome, _ = self.session.perform(task, supervisor, question=question, context=plan, earlier=self.earlier())
        finally:
            if supervisor.aborted:
                self._note(request, supervisor.aborted)
                supervisor.aborted = None
        self._note(request, outcome)
        self.session.report(outcome)
        return outcome

    def _note(self, request: str, outcome: Outcome) -> None:
        self.record(request, outcome.edits)
        words = "" if outcome.stop == "no change" else outcome.words
        self.remember(request, "\n".join(filter(None, [words, *self.session.verdict(outcome), outcome.diff])))

    def record(self, request: str, edits: Edits) -> None:
        if edits and not self.session.args.dry_run:
            self.changes.append((request, edits))

    def remember(self, request: str, result: str) -> None:
        engine = self.session.engine
        shown = clip(result.strip(), prompt_budget(engine.context_size) // 4, engine.count_tokens)
        self.exchanges.append((request, shown))
        self._talk.turns += [turn("user", request), turn("assistant", shown)]

    def earlier(self) -> list[Message]:
        """The conversation in half of the context at most, which leaves a task the other half."""
        engine = self.session.engine
        turns = [*self._as_turns(), turn("user", "")]
        with suppress(ContextError):
            turns = condense(turns, prompt_budget(engine.context_size) // 2, engine.count_tokens)
        return [
            Message("assistant" if each["role"] == "assistant" else "user", restore(each["content"]))
            for each in turns[:-1]
        ]

    def added_files(self) -> list[str]:
        """The added files as they are now. One that can no longer be read is dropped."""
        workspace, shown = self.session.workspace(), []
        for path in list(self.added):
            try:
                shown.append(show(workspace, path))
            except Refused as refusal:
                self.added.remove(path)
                self.screen.say(f"{path} is no longer added: {refusal}", "yellow")
        return shown

    def switch_model(self, model: str) -> None:
        self.session.switch_model(model)
        self._start()

    def forget(self) -> None:
        self.exchanges.clear()
        self.added.clear()
        self._start()

    def save(self) -> None:
        try:
            self._saved.save(self._conversation)
        except (UserError, OSError) as error:
            self.screen.say(f"The conversation was not saved for --continue: {error}", "yellow")

    def _as_turns(self) -> list[Turn]:
        return [each for said, answer in self.exchanges for each in (turn("user", said), turn("assistant", answer))]
