"""The terminal. All text passes through `printable` and is never read as markup."""

import sys

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from python_vibe.commands.printable import printable

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_PREVIEW_LINES = 16


class Screen:
    """Messages go to standard error and results to standard output."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False)
        self._animated = sys.stderr.isatty() and not self._console.is_dumb_terminal
        self._live: Live | None = None
        self._spinner = Spinner("dots", style="dim")
        self._streamed = ""

    @property
    def interactive(self) -> bool:
        """Whether a person can both see a question and answer it."""
        return bool(sys.stdin) and sys.stdin.isatty() and sys.stderr.isatty()

    def say(self, text: str, style: str = "") -> None:
        self._print(Text(printable(text), style))

    def result(self, text: str) -> None:
        self.settle()
        print(printable(text.removesuffix("\n")), flush=True)

    def diff(self, diff: str, *, as_result: bool = False) -> None:
        if as_result and not sys.stdout.isatty():
            self.result(diff)
            return
        lines = printable(diff).removesuffix("\n").split("\n")
        self._print(Text("\n").join(Text(line, _DIFF_STYLES.get(line[:1], "")) for line in lines))

    def code(self, code: str, language: str = "python") -> None:
        from rich.syntax import Syntax

        text = Syntax("", language, theme="ansi_dark").highlight(printable(code))
        text.rstrip()
        self._print(text)

    def ask(self, question: str) -> str:
        """The person's answer. Empty at the end of input."""
        self._print(Text(f"{printable(question)} ", "bold"), end="")
        if not (line := sys.stdin.readline()):
            self.say("")
        return line.strip()

    def wait(self, label: str) -> None:
        """Show that work is going on, until the next thing is printed."""
        self.settle()
        if self._animated:
            self._spinner.update(text=Text(printable(label), "dim"))
            self._live = Live(
                console=self._console,
                get_renderable=self._preview,
                transient=True,
                refresh_per_second=12,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def preview(self, piece: str) -> None:
        """Stream text that is wiped afterwards. Without a terminal it is not shown."""
        if self._animated:
            if not self._live:
                self.wait("writing")
            self._streamed = (self._streamed + piece)[-4000:]

    def stream(self, piece: str) -> None:
        """Like `preview`, but a log gets the text too."""
        if self._animated:
            self.preview(piece)
        elif piece:
            self._streamed = piece
            print(printable(piece), end="", file=sys.stderr, flush=True)

    def settle(self) -> None:
        """End any animation or unfinished line."""
        if self._live:
            self._live.stop()
        elif self._streamed and not self._streamed.endswith("\n"):
            print(file=sys.stderr)
        self._live, self._streamed = None, ""

    def _preview(self) -> RenderableType:
        lines = Text(printable(self._streamed), "dim").wrap(self._console, self._console.width)
        room = max(1, min(_PREVIEW_LINES, self._console.height - 3))
        return Group(*(lines[-room:] if self._streamed else ()), self._spinner)

    def _print(self, text: Text, end: str = "\n") -> None:
        self.settle()
        self._console.print(text, soft_wrap=True, end=end)
