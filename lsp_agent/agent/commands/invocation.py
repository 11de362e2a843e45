"""What a command's handler gets, and what it may give back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from lsp_agent.agent.admission import Submission
from lsp_agent.agent.commands.table import COMMANDS
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Output
from lsp_agent.agent.requests import Request
from lsp_agent.system.errors import UserError


@dataclass(frozen=True)
class Aside:
    submission: Submission


@dataclass(frozen=True)
class Retry:
    """Run a turn with no new message."""


@dataclass(frozen=True)
class Invocation:
    current: Current
    name: str
    argument: str
    request: Request

    def output(self, text: str, offers: Sequence[Offer] = ()) -> Output:
        return Output(self.name, text, offers)

    def prompt(self, task: str) -> Submission:
        """Have the model do this, with the command as the user's words."""
        return Submission(self.request, self.request.text.strip(), task)

    def as_prompt(self) -> Submission:
        """The argument, as if it had been typed alone."""
        return Submission(replace(self.request, text=self.argument), self.argument)

    def usage(self, problem: str = "") -> UserError:
        return UserError(f"{problem} Use: /{self.name} {COMMANDS[self.name].hint}".strip())


Handler = Callable[[Invocation], Awaitable[Output | Submission | Aside | Retry]]
