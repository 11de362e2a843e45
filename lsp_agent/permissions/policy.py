"""The verdict on a tool call: the rules, the files it touches, and the mode."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from lsp_agent.api.status import Mode
from lsp_agent.permissions.as_command import judge_as_command
from lsp_agent.permissions.call import Call, Verdict
from lsp_agent.permissions.file_rules import FileRules
from lsp_agent.permissions.irreversible import is_too_large
from lsp_agent.permissions.placement import Placement
from lsp_agent.permissions.rule_set import Finding, RuleSet, verdict_of
from lsp_agent.permissions.rules import (
    ANSWER_TOOL,
    FREE,
    JOB_TOOLS,
    READERS,
    RESOURCE_TOOLS,
    WRITERS,
    Rule,
    plain_host,
)
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.permissions.twins import Twins
from lsp_agent.settings.servers import prefix_of
from lsp_agent.settings.source import SettingsSource
from lsp_agent.settings.values import Origin, Problem, RuleEntry, RuleKind, Settings
from lsp_agent.system.files import shown
from lsp_agent.system.folders import claude_folder, data_folder

_CONVERSATION = Origin("this conversation")


class Policy:
    def __init__(
        self,
        source: SettingsSource,
        free_folders: Callable[[], Sequence[Path]] = tuple,
        protected: Callable[[], Sequence[Path]] = tuple,
    ) -> None:
        self.protected = protected  # More files and folders in which a change can run code.
        self._source = source
        self._free_folders = free_folders
        self._ours = [claude_folder(), data_folder()]
        self._copies = SecretCopies()
        self._twins = Twins(source)
        self._parsed: dict[tuple[str, ...], tuple[Settings, RuleSet]] = {}

    def judge(
        self,
        call: Call,
        mode: Mode,
        extra_allow: Sequence[str] = (),
        can_confine: bool = False,
        is_frozen: Callable[[str], bool] = lambda path: False,
    ) -> Verdict:
        """`can_confine`: the sandbox works. Judge a command in a thread: it may list files or ask git."""
        settings = self._source.current()
        if (mode == "bypassPermissions" and settings.bypass_disabled) or (
            mode == "auto" and settings.auto_disabled
        ):
            mode = "default"
        rules = self._rules(settings, tuple(extra_allow))
        files = self._files(settings, rules, self._free_folders)
        general = _judge_input(call, rules)
        if settings.rules_lost and (call.tool not in FREE or call.reads or call.writes):
            reason = f"The deny rules in {settings.rules_lost[0]} cannot be read. Fix that file."
            general.append(Finding("ask", reason, firm=True))
        if call.command is not None:
            return Placement(call, mode, settings.sandbox, rules, files, general, is_frozen).verdict(
                can_confine
            )
        only_reads = _only_reads(call)
        if mode == "plan" and not only_reads:
            return Verdict(
                "deny", f"Plan mode allows only tools that read, and this use of {call.tool} does not."
            )
        findings = _judge_tool(call, rules) + _judge_paths(call, files, mode) + general
        if any(found.decision != "allow" for found in findings):  # Or a rule allows this very tool.
            findings += judge_as_command(call, rules, self._source.root)
        if mode == "auto" and can_confine and call.removes:
            findings = _with_removals_accepted(call, findings, files.root)
        return replace(verdict_of(findings, mode), read_only=only_reads)

    @property
    def rules_lost(self) -> bool:
        """Whether a settings file with deny rules cannot be read, so that any file might be denied."""
        return bool(self._source.current().rules_lost)

    def denies_server(self, server: str) -> bool:
        """Whether a rule denies all of an MCP server."""
        found = self.rules().restricting(lambda rule: rule.names(prefix_of(server)))
        return any(rule.kind == "deny" for rule in found)

    def readable(self, path: Path) -> bool:
        """Whether the file may be shown unasked: no deny or ask rule covers it, and it is no secret."""
        return self.reader()(path)

    def reader(self, extra_allow: Sequence[str] = ()) -> Callable[[Path], bool]:
        """`readable` for the many files of one search: it looks at the settings, and at each folder, once."""
        return self.files(extra_allow).readable

    def write_guard(self) -> Callable[[Path], bool]:
        """Tells whether a file is protected, a secret, or covered by a deny or ask rule for edits."""
        files = self.files()
        return lambda path: files.write_restriction(path, "Edit") is not None

    def rules(self, extra_allow: Sequence[str] = ()) -> RuleSet:
        return self._rules(self._source.current(), tuple(extra_allow))

    def files(self, extra_allow: Sequence[str] = ()) -> FileRules:
        """The rules for files as they are now, to ask about many."""
        settings = self._source.current()
        return self._files(settings, self._rules(settings, tuple(extra_allow)), tuple)

    def listing(self, extra: Sequence[str] = ()) -> list[tuple[RuleKind, str, str]]:
        """Each rule's kind, text and origin, strongest first."""
        entries = _entries(self._source.current(), extra)
        return list(dict.fromkeys((entry.kind, entry.text, entry.origin.label) for entry in entries))

    def problems(self) -> list[Problem]:
        """All that is wrong in the settings, their rules included."""
        settings = self._source.current()
        return list(dict.fromkeys([*settings.problems, *self._rules(settings, ()).problems]))

    def _rules(self, settings: Settings, extra: tuple[str, ...]) -> RuleSet:
        cached = self._parsed.get(extra)
        if cached is None or cached[0] is not settings or cached[1].outdated():
            cached = settings, RuleSet(_entries(settings, extra), self._source.root)
            self._parsed = {key: value for key, value in self._parsed.items() if not key} | {extra: cached}
        return cached[1]

    def _files(self, settings: Settings, rules: RuleSet, free: Callable[[], Sequence[Path]]) -> FileRules:
        ours = [*self._ours, *self._source.files(), *self.protected()]
        source, copies = self._source, self._copies.current()
        return FileRules(rules, source.root, settings.additional_directories, free, ours, copies, self._twins)


def _entries(settings: Settings, extra: Sequence[str]) -> list[RuleEntry]:
    return [*settings.rules, *(RuleEntry("allow", text, _CONVERSATION) for text in extra)]


def _only_reads(call: Call) -> bool:
    if call.writes or call.removes:
        return False
    if call.tool in ("Memory", "BashOutput"):
        return call.name == "read"
    return call.tool in (*READERS, *FREE, "WebFetch", "WebSearch")


def _judge_tool(call: Call, rules: RuleSet) -> list[Finding]:
    """By the rules about the tool itself, or the host, subagent or skill that it is used on."""
    host = _host(call.url) if call.url is not None else None
    target = host or call.name
    subject = f"{call.tool} ({target})" if target else call.tool

    def covers(rule: Rule) -> bool:
        if call.tool == ANSWER_TOOL:  # It only carries the answer, so denying `*` leaves it.
            return rule.tool == ANSWER_TOOL
        if call.tool == "BashOutput" and rule.tool in JOB_TOOLS:
            return JOB_TOOLS[rule.tool] == call.name
        if call.tool in RESOURCE_TOOLS and call.name and rule.names(prefix_of(call.name)):
            return True  # A rule about a whole server covers its resources.
        if not rule.names(call.tool) or rule.specifier is None:
            return rule.names(call.tool)
        if host is not None:
            return rule.matches_host(host)
        return rule.tool not in READERS + WRITERS and any(map(rule.matches_name, _names(call)))

    if restricting := rules.restricting(covers):
        return [restricting[0].finding(subject)]
    if call.reads or call.writes or call.removes:
        return []
    if call.tool in FREE or call.tool in READERS:
        return [Finding("allow", f"{call.tool} needs no permission.")]
    if allowing := rules.allowing(covers):
        return [allowing[0].finding(subject)]
    suggestion = f"{call.tool}(domain:{host})" if host else None if call.url is not None else call.tool
    asked = f"Allow this request to {host}?" if host else "Allow this call?"
    return [
        Finding("ask", f"No rule allows {subject}.", suggestion=suggestion, unvouched=True, for_user=asked)
    ]


def _names(call: Call) -> list[str]:
    """A subagent's or a skill's name, the alias that it was called by, and the name with its arguments."""
    alias, more = call.arguments.get("subagent_type"), call.arguments.get("args")
    own = [call.name, *call.other_names]
    names = [*own, call.tool == "Agent" and alias, *(more and f"{name} {more}" for name in own)]
    return [str(name) for name in names if name]


def _judge_input(call: Call, rules: RuleSet) -> list[Finding]:
    """By the deny and ask rules of the form `Tool(parameter:value)`."""
    found = rules.restricting(lambda rule: rule.names(call.tool) and rule.matches_input(call.arguments))
    return [item.finding(f"This use of {call.tool}") for item in found]


def _host(url: str) -> str:
    try:
        return plain_host(urlsplit(url).hostname or "")
    except ValueError:
        return ""


def _judge_paths(call: Call, files: FileRules, mode: Mode) -> list[Finding]:
    if any("\0" in str(path) for path in (*call.reads, *call.writes, *call.removes)):
        return [Finding("deny", "A path cannot hold a NUL character.")]
    if call.is_own_note:
        reads = [files.read_restriction(path) for path in call.reads]
        writes = [files.write_rule(path, call.tool) for path in call.writes]
        return [*filter(None, reads + writes), Finding("allow", "This is the subagent's own memory.")]
    writer = call.tool if call.tool in WRITERS else "Edit"
    if call.tool == "Edit" and any(path.suffix.lower() == ".ipynb" for path in call.writes):
        writer = "NotebookEdit"  # It changes a cell, so the rules for both hold.
    remover = call.tool if call.tool in ("Move", "Delete") else "Delete"
    findings: list[Finding | None] = [files.read(path, call.tool) for path in call.reads]
    findings += [
        files.write(path, writer, accept_edits=mode in ("acceptEdits", "auto")) for path in call.writes
    ]
    for path in call.removes:
        findings += [files.write(path, remover, accept_edits=False), files.below(path, remover)]
    return [finding for finding in findings if finding]


def _with_removals_accepted(call: Call, findings: list[Finding], root: Path) -> list[Finding]:
    asks = [found for found in findings if found.unvouched]
    if asks and call.tool == "Delete" and (large := next(filter(is_too_large, call.removes), None)):
        reason = f"{shown(large, root)} is too large for a checkpoint, so deleting it cannot be undone."
        return [Finding("ask", reason, firm=True), *findings]
    accepted = Finding("allow", "Changes in the workspace are accepted in this mode.")
    return [accepted, *(found for found in findings if not found.unvouched)]
