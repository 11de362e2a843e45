"""Commands about instruction and memory files."""

import re
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.message import Message
from lsp_agent.api.events import Offer, Open, Output
from lsp_agent.commands.invocation import Invocation, Picker, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.commands.pins import project_file
from lsp_agent.context.items import first_line
from lsp_agent.instructions.loader import Loaded
from lsp_agent.log.log import Log
from lsp_agent.session.session import Session
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown, write_atomic
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.links import check_links
from lsp_agent.system.prompts import prompt

_AUDITED_CONVERSATIONS = 20
_AUDITED_MESSAGES = 80


def _load(session: Session, path: Path | None = None) -> Loaded:
    return session.checkout.instructions.load([path] if path else [], session.choices.approved_imports)


def instructions_report(session: Session, path: Path | None) -> str:
    checkout, loaded = session.checkout, _load(session, path)
    subject = code(shown(path, checkout.root)) if path else "the whole project"
    rows = [
        [code(shown(f.path, checkout.root)), f"{session.tokens(f.text):,}", code(f.reason)]
        for f in loaded.files
    ]
    parts = [f"Instructions for {subject}:", table(["File", "Tokens", "Why"], rows)]
    if not rows:
        parts = [f"No instruction file applies to {subject}. `/init` drafts one."]
    return "\n\n".join([*parts, *not_loaded(session, path)])


def not_loaded(session: Session, path: Path | None) -> list[str]:
    """Paragraphs on the files that are skipped or cut, with the reasons."""
    root = session.cwd
    lines = [
        f"- {code(shown(each.path, root))}: {plain(each.reason)}" for each in _load(session, path).skipped
    ]
    return ["Not loaded:", "\n".join(lines)] if lines else []


@command("[FILE]", "Show the instructions for a file, and why each loads")
async def instructions_command(call: Invocation) -> Output:
    session = call.session
    await session.project.counter.loaded()
    path = session.checkout.path(call.argument) if call.argument else call.request.active
    return call.output(instructions_report(session, path))


def _memory_files(session: Session) -> dict[str, tuple[Path, str]]:
    """By the word that opens each."""
    checkout = session.checkout
    files = {
        "project": (project_file(checkout.root), "the team's instructions"),
        "local": (session.root / "CLAUDE.local.md", "yours, for this project"),
        "user": (claude_folder() / "CLAUDE.md", "yours, for every project"),
        "index": (checkout.memory.index_path, "the memory index"),
    }
    known = {path for path, _ in files.values()}
    others = [
        (file.path, file.reason)
        for file in _load(session, session.checkout.active_file).files
        if file.path not in known
    ]
    files |= {shown(path, checkout.root): (path, reason) for path, reason in others}
    return files | {topic.path.name: (topic.path, topic.description) for topic in checkout.memory.topics()}


def _memory_offers(call: Invocation) -> list[Offer]:
    session = call.session
    root, is_off = session.cwd, session.checkout.settings.current().auto_memory == "off"
    switch = "on" if is_off else "off"
    return [
        *(
            Offer(f"{'Open' if path.exists() else 'Create'} {shown(path, root)}", f"/memory {word}", detail)
            for word, (path, detail) in _memory_files(session).items()
        ),
        Offer(f"Turn auto memory {switch}", f"/memory {switch}"),
    ]


@command(
    "[on | ask | off | FILE]",
    "List or open instruction and memory files",
    picker=Picker("Instructions and memory", _memory_offers),
)
async def memory_command(call: Invocation) -> Output:
    checkout, wanted = (
        call.session.checkout,
        call.argument.removeprefix("open ").removeprefix("create ").strip(),
    )
    if wanted in ("on", "ask", "off"):
        checkout.settings.save("autoMemoryEnabled", wanted != "off")
        saved = checkout.settings.save("autoMemoryAsk", wanted == "ask")
        if (now := checkout.settings.current().auto_memory) != wanted:
            raise UserError(
                f"Auto memory stays {now}: a higher-priority setting overrides {shown(saved, checkout.root)}."
            )
        return call.output(f"Auto memory: **{wanted}**, saved in {code(shown(saved, checkout.root))}.")
    files = _memory_files(call.session)
    if not wanted:
        rows = (
            [
                code(word),
                code(shown(path, checkout.root)) + ("" if path.exists() else " (none yet)"),
                plain(detail),
            ]
            for word, (path, detail) in files.items()
        )
        setting = checkout.settings.current().auto_memory
        state = f"Auto memory is **{setting}**. `/memory NAME` opens or creates a file."
        return call.output(f"{table(['Name', 'File', 'What'], rows)}\n\n{state}", _memory_offers(call)[-1:])
    paths = [
        path for word, (path, _) in files.items() if wanted in (word, path.stem, shown(path, checkout.root))
    ]
    if not paths:
        raise call.usage("/memory lists the files.")
    if not paths[0].exists():  # Saving in the editor would create the link's target.
        for root in (checkout.root, call.session.root):
            check_links(paths[0], root, "Remove the link first.")
    if created := not (paths[0].exists() or paths[0].is_symlink()):
        write_atomic(paths[0], b"")
    call.session.emit(Open(paths[0]))
    return call.output(f"{'Created' if created else 'Opened'} {code(shown(paths[0], checkout.root))}.")


@command("[interview] [LINES]", "Draft a CLAUDE.md for this project")
async def init_command(call: Invocation) -> Message:
    checkout = call.session.checkout
    given = re.fullmatch(r"(?:interview\s*)?(\d{1,4})(?: lines)?", call.argument)
    lines = given[1] if given else checkout.settings.current().instruction_line_limit
    path = project_file(checkout.root)
    name = shown(path, checkout.root)
    parts = [
        prompt(__file__, "init", file=name, lines=lines),
        prompt(__file__, "init-interview") if call.argument.startswith("interview") else "",
        prompt(__file__, "init-existing", file=name) if path.exists() else "",
    ]
    return replace(call.prompt("\n\n".join(filter(None, parts))), proposes=True)


@command("[FOCUS]", "Review the instruction files against the code")
async def audit_command(call: Invocation) -> Message:
    session, checkout = call.session, call.session.checkout
    said = []
    for listing in session.project.saved()[:_AUDITED_CONVERSATIONS]:
        log = Log.read(session.log.store, listing.id)
        said += [
            first_line(" ".join(word.entry.text[:1000].split()), 200) for word in reversed(log.user_words())
        ]
    earlier = (
        "\n".join(f"- {text}" for text in list(dict.fromkeys(said))[:_AUDITED_MESSAGES]) or "(nothing yet)"
    )
    limit = checkout.settings.current().instruction_line_limit
    return replace(call.prompt(prompt(__file__, "audit", earlier=earlier, lines=limit)), proposes=True)
