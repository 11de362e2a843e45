"""A conversation's say on the sandbox's connections: asks once for each host, and tells what was blocked."""

import asyncio
import os
from collections import Counter
from collections.abc import Sequence

from lsp_agent.agent.approval import Approval
from lsp_agent.agent.host_rules import HostRules
from lsp_agent.agent.state import AgentState
from lsp_agent.api.events import Notice, Offer, Question
from lsp_agent.context.items import first_line
from lsp_agent.log.entries import Feedback
from lsp_agent.permissions.call import Verdict
from lsp_agent.permissions.rule_set import Finding
from lsp_agent.sandbox.network.addresses import LOCALHOST, Destination, is_local
from lsp_agent.sandbox.network.proxy import Refused
from lsp_agent.sandbox.network.upstream import Upstream

_MOST_QUESTIONS = 4  # Open at once.
_MOST_NOTICES = 30


def _subject(to: Destination) -> Destination:
    """What an answer is about: a whole host, but only one port of this machine."""
    if to.host in LOCALHOST:
        return Destination("localhost", to.port)
    return to if is_local(to.host) else Destination(to.host)


class Hosts:
    """The network's `Gate`."""

    def __init__(self, state: AgentState, approval: Approval) -> None:
        self._state, self._approval = state, approval
        self._questions: dict[Destination, asyncio.Task[None]] = {}
        self._waiting: Counter[Destination] = Counter()
        self._room = asyncio.Semaphore(_MOST_QUESTIONS)
        self._refused: dict[Destination, str] = {}
        self._told: set[Destination] = set()

    def rules(self) -> HostRules:
        state, checkout = self._state, self._state.checkout
        with checkout.settings.steady():
            settings = checkout.settings.current()
            return HostRules(
                settings,
                checkout.policy.rules(self._approval.added_rules()),
                state.choices.allowed_in_sandbox("host"),
                bypass=state.mode == "bypassPermissions" and not settings.bypass_disabled,
            )

    async def check(self, to: Destination, name: str = "") -> None:
        """`name` is the one that has resolved to this address."""
        subject, why = _subject(to), f"{name} resolves to {to.host}. " if name else ""
        while (finding := (rules := self.rules()).judge(to)).decision == "ask":
            if subject in self._refused:
                raise Refused(why + self._refused[subject], subject)
            if self._state.never_asks or not self._state.options.interactive:
                raise Refused(f"{why}{finding.reason} Nobody can be asked in this run or mode.", subject)
            await self._ask_once(subject, finding, why)
        if finding.decision == "deny":
            raise Refused(why + finding.reason, None if rules.forbids(to) else subject)

    async def check_addresses(self, to: Destination, addresses: Sequence[str]) -> None:
        rules = self.rules()
        for address in (Destination(each, to.port) for each in addresses):
            if reason := rules.denies(address):
                raise Refused(f"{to.host} resolves to {address.host}. {reason}")
        if not rules.may_lead_here(to):
            for each in filter(is_local, addresses):
                await self.check(Destination(each, to.port), to.host)

    def local_ports(self) -> set[int | None]:
        return self.rules().local_ports()

    def upstream(self, to: Destination, secure: bool) -> Upstream | None:
        checkout = self._state.checkout
        sandbox = checkout.settings.current().sandbox
        if sandbox.http_proxy_port:
            return Upstream("http", "localhost", sandbox.http_proxy_port)
        if sandbox.socks_proxy_port:
            return Upstream("socks5", "localhost", sandbox.socks_proxy_port)
        return Upstream.named_in({**os.environ, **checkout.shell_variables()}, to, secure)

    def tell_blocked(self, to: Destination, refusal: Refused) -> None:
        subject = refusal.allow or _subject(to)
        if subject in self._told or len(self._told) >= _MOST_NOTICES:
            return
        self._told.add(subject)
        can_allow = refusal.allow and not self.rules().forbids(Destination(subject.host, to.port))
        offers = [Offer(f"Allow {subject}", f"/sandbox allow {subject}")] if can_allow else []
        text = f"The sandbox blocked a connection to {to}. {refusal}"
        if can_allow and subject in self._refused:  # The refusal's own words are for the model.
            text = f"{subject} stays blocked in this conversation."
        self._state.session.emit(Notice(text, "warning", "sandbox", offers))

    def tell_listening(self, port: int) -> None:
        if self._state.options.interactive:
            text = f"A server listens on port {port} in the sandbox. To see it, use /sandbox open {port}."
            offer = Offer(f"Open port {port}", f"/sandbox open {port}")
            self._state.session.emit(Notice(text, topic="sandbox", offers=[offer]))

    def reconsider(self) -> None:
        """After the user has allowed a host by command: withdraws the questions that this answers."""
        rules = self.rules()
        for subject, question in self._questions.items():
            if rules.judge(subject).decision == "allow":
                question.cancel()

    async def _ask_once(self, subject: Destination, finding: Finding, why: str) -> None:
        """Connections to one host share the question. It is withdrawn when the last of them leaves."""
        if subject not in self._questions or self._questions[subject].done():
            self._questions[subject] = asyncio.create_task(self._ask(subject, finding, why))
        question = self._questions[subject]
        self._waiting[subject] += 1
        try:
            await asyncio.wait([question])
        finally:
            self._waiting[subject] -= 1
            if not self._waiting[subject]:
                del self._waiting[subject]
                self._questions.pop(subject).cancel()
        if not question.cancelled():
            question.result()

    async def _ask(self, subject: Destination, finding: Finding, why: str) -> None:
        state = self._state
        why += "" if finding.suggestion else f"{finding.reason} "  # That no rule allows it says nothing.
        reason = (
            f"{why}A command in the sandbox wants to connect. Your answer applies to the rest of this "
            "conversation."
        )
        async with self._room:
            running = state.environment.shell.running_with_network()
            detail = "\n".join(f"Running: {first_line(command)}" for command in running)
            question = Question("", "tool", f"Connect to {subject}", reason, detail, rule=finding.suggestion)
            answer = await state.session.ask(question, "denial")
        if not answer or answer.choice == "deny":
            said = f" They said: {answer.feedback}" if answer and answer.feedback else ""
            self._refused[subject] = f"The user denied it.{said}"
            if answer and answer.feedback:
                state.choices.log.append(
                    Feedback(answer.feedback, f"denying: {question.title}", str(subject))
                )
            return
        state.choices.allow_in_sandbox("host", str(subject))
        if answer.choice == "always" and finding.suggestion:
            self._approval.remember(answer, Verdict("ask", reason, (finding.suggestion,)))
