"""`/sandbox`: what the sandbox allows, and changing that for a conversation."""

import re
from collections.abc import Iterable
from pathlib import Path

from lsp_agent.agent.choices import SandboxAccess
from lsp_agent.agent.host_rules import HostRules
from lsp_agent.agent.sandboxing import access_for
from lsp_agent.api.events import Browse, Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, fenced, plain
from lsp_agent.permissions.call import Call
from lsp_agent.permissions.path_patterns import PathPattern
from lsp_agent.sandbox.network.addresses import LOCALHOST, Destination, is_local
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, shown

_URL = re.compile(r"\w+://(?:[^/]*@)?([^/]*).*")


@command(
    "[allow HOST | allow read PATH | allow write PATH | revoke … | open PORT | close PORT]",
    "Show the sandbox, or let it reach a host or a path",
)
async def sandbox_command(call: Invocation) -> Output:
    verb, _, rest = " ".join(call.argument.split(maxsplit=1)).partition(" ")
    match verb, rest.split(maxsplit=1):
        case "", _:
            return await _report(call)
        case "allow" | "revoke", ["read" | "write" as kind, written]:
            path = call.session.checkout.path(_unquoted(written))
            change = _allow_path if verb == "allow" else _revoke_path
            return call.output(change(call.session, "read" if kind == "read" else "write", path))
        case "allow" | "revoke", [written] if written not in ("read", "write"):
            text = (_allow_host if verb == "allow" else _revoke_host)(call.session, _host(written))
            return call.output(text + await _forwarding(call.session, _host(written), verb == "allow"))
        case "open", [port] if port.isdecimal() and 0 < int(port[:6]) < 65536:
            return _open(call, int(port))
        case "close", [port] if port.isdecimal():
            await call.session.shell.network.ports.shut(int(port[:6]))
            return call.output(f"Port {port} is closed again.")
    raise call.usage()


def _unquoted(text: str) -> str:
    if "\0" in text:
        raise UserError("A path cannot hold a NUL character.")
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"" else text


def _host(written: str) -> Destination:
    if url := _URL.fullmatch(written):
        written = url[1]
    to = Destination.parse(written.removeprefix("*."))
    if written.startswith("*."):
        return Destination(f"*.{to.host}", to.port)
    return Destination("localhost", to.port) if to.host in LOCALHOST else to


def _allow_host(session: Session, to: Destination) -> str:
    if reason := session.hosts.rules().forbids(to):
        raise UserError(f"{to} cannot be allowed. {reason}")
    session.choices.allow_in_sandbox("host", str(to))
    session.hosts.reconsider()
    every_port = ", on every port" if is_local(to.host) and not to.port else ""
    return f"In this conversation, sandboxed commands may connect to {code(to)}{every_port}."


def _revoke_host(session: Session, to: Destination) -> str:
    choices, rule = session.choices, f"WebFetch(domain:{to})"
    was_chosen = choices.revoke_in_sandbox("host", str(to))
    if had_rule := rule in choices.rules:
        choices.choose(rules=[each for each in choices.rules if each != rule])
    if session.hosts.rules().judge(to).decision == "allow":
        return f"{code(to)} is still allowed, by the settings or a broader entry. `/sandbox` lists them."
    if not (was_chosen or had_rule):
        raise UserError(f"{to} was not allowed in this conversation. /sandbox lists the allowed hosts.")
    return f"Sandboxed commands can no longer open connections to {code(to)}."


async def _forwarding(session: Session, to: Destination, allowed: bool) -> str:
    network = session.shell.network
    await network.refresh()
    if not (allowed and to.host == "localhost"):
        return ""
    if not to.port or network.shared:
        return " This applies to programs that use the proxy, from the next command on."
    if to.port in network.ports.servers():
        return f" A server inside the sandbox is using port {to.port}, so connections go to it for now."
    return ""


def _allow_path(session: Session, kind: SandboxAccess, written: Path) -> str:
    path = real(written)
    name = shown(path, session.cwd)
    if reason := _path_refusal(session, kind, written) or _path_refusal(session, kind, path):
        raise UserError(f"{name} cannot be allowed. {reason}")
    if not path.exists():
        raise UserError(f"{name} does not exist. Create it first, or allow a folder that holds it.")
    session.choices.allow_in_sandbox(kind, str(path))
    outside = kind == "write" and not path.is_relative_to(session.cwd)
    warning = " `/rewind` does not restore what they change there." if outside else ""
    opened = kind == "read" and session.cwd in path.parents and path.is_dir()
    secrets = ", including any secrets in it that no deny rule covers" if opened else ""
    return f"In this conversation, sandboxed commands may {kind} {code(name)}{secrets}.{warning}"


def _path_refusal(session: Session, kind: SandboxAccess, path: Path) -> str:
    checkout = session.checkout
    sandbox = checkout.settings.current().sandbox
    for pattern in (*sandbox.deny_read, *(sandbox.deny_write if kind == "write" else ())):
        if PathPattern(pattern, checkout.root, wide=True).matches(path.as_posix()):
            return f"The sandbox's settings deny {pattern.removeprefix('/')}."
    if sandbox.only_managed_reads and not any(map(path.is_relative_to, sandbox.allow_read)):
        return "Managed settings allow only the paths that they list."
    if kind == "write" and real(Path.home()).is_relative_to(path):
        return "Your home folder holds files that run code or grant permissions. Name a folder within it."
    call = Call("Edit", writes=(path,)) if kind == "write" else Call("Read", reads=(path,))
    verdict = checkout.policy.judge(call, "default")
    is_guarded = verdict.decision == "deny" or verdict.firm
    return verdict.reason if is_guarded or (kind == "write" and checkout.policy.write_guard()(path)) else ""


def _revoke_path(session: Session, kind: SandboxAccess, written: Path) -> str:
    name = shown(real(written), session.cwd)
    if not any(session.choices.revoke_in_sandbox(kind, str(each)) for each in (written, real(written))):
        raise UserError(f"You have not allowed commands to {kind} {name}. /sandbox lists the allowed paths.")
    return f"From the next command on, the sandbox no longer has your permission to {kind} {code(name)}."


def _open(call: Invocation, port: int) -> Output:
    network = call.session.shell.network
    url = f"http://localhost:{port}/" if network.shared else _url(network.ports.open(port))
    call.session.emit(Browse(url))
    if network.shared:
        return call.output(f"The server is at <{url}>.")
    text = f"The server on port {port} is at <{url}>, reachable only from this machine."
    return call.output(text, [Offer(f"Close port {port}", f"/sandbox close {port}")])


def _url(port: int) -> str:
    return f"http://127.0.0.1:{port}/"


async def _report(call: Invocation) -> Output:
    session = call.session
    settings, choices, ports = (
        session.checkout.settings.current(),
        session.choices,
        session.shell.network.ports,
    )
    rules, sandbox = session.hosts.rules(), settings.sandbox
    access = access_for(session.agent.state, "writable")
    if fault := await session.shell.sandbox_fault(access, with_cure=True):
        reason, _, cure = fault.partition("\n")
        return call.output(
            f"The sandbox does not work here. {plain(reason)}\n\n{cure and fenced(cure)}".strip()
        )
    in_use = choices.mode == "auto" or sandbox.enabled
    use = "Commands run in it." if in_use else "In auto mode (`/mode auto`), every command runs in it."

    def paths(kind: SandboxAccess, *listed: Path) -> list[str]:
        every = dict.fromkeys([*listed, *map(Path, choices.allowed_in_sandbox(kind))])
        return [code(shown(path, session.cwd)) for path in every]

    def row(title: str, items: Iterable[str]) -> str:
        return f"- {title}: {text}" if (text := ", ".join(items)) else ""

    writable = paths("write", *settings.additional_directories, *sandbox.allow_write)
    refuses = sandbox.only_listed_hosts or sandbox.only_managed_hosts or session.agent.state.never_asks
    closed = sorted(ports.servers() - set(ports.opened))
    rows = [
        row(
            "Writable",
            [
                "the workspace",
                "a private temporary folder",
                "package caches (writes go to a private copy)",
                *writable,
            ],
        ),
        row("Also readable", paths("read", *sandbox.allow_read)),
        row("Allowed hosts", map(code, rules.allowed())),
        row("Denied hosts", map(code, rules.denied())),
        row(
            "Other hosts", ["refused" if refuses or not session.options.interactive else "asks once for each"]
        ),
        row("Open ports", (f"{port} at <{_url(each.port)}>" for port, each in ports.opened.items())),
        row("Servers that only the sandbox can reach", (f"port {port}" for port in closed)),
    ]
    offers = [Offer(f"Open port {port}", f"/sandbox open {port}") for port in closed]
    offers += [Offer(f"Close port {port}", f"/sandbox close {port}") for port in ports.opened]
    lasting = HostRules(settings, session.checkout.policy.rules([])).allowed()  # No command revokes these.
    offers += [Offer(f"Revoke {n}", f"/sandbox revoke {n}") for n in rules.chosen if n not in lasting]
    for kind in ("read", "write"):
        offers += [
            Offer(f"Revoke {kind} {shown(Path(name), session.cwd)}", f"/sandbox revoke {kind} {name}")
            for name in choices.allowed_in_sandbox(kind)
        ]
    return call.output("\n".join([f"The sandbox works. {use}", "", *filter(None, rows)]), offers)
