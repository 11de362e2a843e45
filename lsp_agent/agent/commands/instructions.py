"""Commands about instruction and memory files."""

import re
from dataclasses import replace
from pathlib import Path

from lsp_agent.agent.admission import Submission
from lsp_agent.agent.commands.invocation import Invocation
from lsp_agent.agent.commands.markdown import code, plain, table
from lsp_agent.agent.commands.pins import project_file
from lsp_agent.agent.current import Current
from lsp_agent.agent.events import Offer, Open, Output
from lsp_agent.context.items import first_line
from lsp_agent.conversation.log import Log
from lsp_agent.instructions.loader import Loaded
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown, write_atomic
from lsp_agent.system.folders import claude_folder
from lsp_agent.system.links import check_links
from lsp_agent.system.prompts import prompt

_AUDITED_CONVERSATIONS = 20
_AUDITED_MESSAGES = 80


def _load(current: Current, path: Path | None = None) -> Loaded:
    return current.project.instructions.load([path] if path else [], current.conversation.approved)


def instructions_report(current: Current, path: Path | None) -> str:
    project, loaded = current.project, _load(current, path)
    subject = code(shown(path, project.root)) if path else "the whole project"
    rows = [
        [code(shown(f.path, project.root)), f"{project.tokens(f.text):,}", code(f.reason)]
        for f in loaded.files
    ]
    parts = [f"Instructions for {subject}:", table(["File", "Tokens of its text", "Why"], rows)]
    if not rows:
        parts = [f"No instruction file applies to {subject}. `/init` drafts one."]
    return "\n\n".join([*parts, *not_loaded(current, path)])


def not_loaded(current: Current, path: Path | None) -> list[str]:
    """Paragraphs on the files that are skipped or cut, with the reasons."""
    root = current.project.root
    lines = [
        f"- {code(shown(each.path, root))}: {plain(each.reason)}" for each in _load(current, path).skipped
    ]
    return ["Not loaded:", "\n".join(lines)] if lines else []


async def instructions_command(call: Invocation) -> Output:
    current = call.current
    await current.project.counter_loaded()
    path = current.project.path(call.argument) if call.argument else call.request.active
    return call.output(instructions_report(current, path))


def _memory_files(current: Current) -> dict[str, tuple[Path, str]]:
    """By the word that opens each."""
    project = current.project
    files = {
        "project": (project_file(project.root), "the team's instructions"),
        "local": (project.root / "CLAUDE.local.md", "yours, for this project"),
        "user": (claude_folder() / "CLAUDE.md", "yours, for every project"),
        "index": (project.memory.index_path, "the memory index"),
    }
    known = {path for path, _ in files.values()}
    others = [
        (file.path, file.reason) for file in _load(current, current.focused).files if file.path not in known
    ]
    files |= {shown(path, project.root): (path, reason) for path, reason in others}
    return files | {topic.path.name: (topic.path, topic.description) for topic in project.memory.topics()}


def memory_offers(current: Current) -> list[Offer]:
    root, is_off = current.project.root, current.project.settings.current().auto_memory == "off"
    switch = "on" if is_off else "off"
    return [
        *(
            Offer(f"{'Open' if path.exists() else 'Create'} {shown(path, root)}", f"/memory {word}", detail)
            for word, (path, detail) in _memory_files(current).items()
        ),
        Offer(f"Turn auto memory {switch}", f"/memory {switch}"),
    ]


async def memory_command(call: Invocation) -> Output:
    project, wanted = (
        call.current.project,
        call.argument.removeprefix("open ").removeprefix("create ").strip(),
    )
    if wanted in ("on", "ask", "off"):
        project.settings.save("autoMemoryEnabled", wanted != "off")
        saved = project.settings.save("autoMemoryAsk", wanted == "ask")
        if (now := project.settings.current().auto_memory) != wanted:
            raise UserError(
                f"Auto memory stays {now}: a stronger setting overrides {shown(saved, project.root)}."
            )
        return call.output(f"Auto memory: **{wanted}**, saved in {code(shown(saved, project.root))}.")
    files = _memory_files(call.current)
    if not wanted:
        rows = (
            [
                code(word),
                code(shown(path, project.root)) + ("" if path.exists() else " (none yet)"),
                plain(detail),
            ]
            for word, (path, detail) in files.items()
        )
        setting = project.settings.current().auto_memory
        state = f"Auto memory is **{setting}**. `/memory NAME` opens or creates a file."
        return call.output(
            f"{table(['Name', 'File', 'What'], rows)}\n\n{state}", memory_offers(call.current)[-1:]
        )
    paths = [
        path for word, (path, _) in files.items() if wanted in (word, path.stem, shown(path, project.root))
    ]
    if not paths:
        raise call.usage("/memory lists the files.")
    if not paths[0].exists():  # Saving in the editor would create the link's target.
        check_links(paths[0], project.root, "Remove the link first.")
    if created := not (paths[0].exists() or paths[0].is_symlink()):
        write_atomic(paths[0], b"")
    project.emit(Open(paths[0]))
    return call.output(f"{'Created' if created else 'Opened'} {code(shown(paths[0], project.root))}.")


async def init_command(call: Invocation) -> Submission:
    project = call.current.project
    given = re.fullmatch(r"(?:interview\s*)?(\d{1,4})(?: lines)?", call.argument)
    lines = given[1] if given else project.settings.current().instruction_line_limit
    path = project_file(project.root)
    name = shown(path, project.root)
    parts = [
        prompt(__file__, "init", file=name, lines=lines),
        prompt(__file__, "init-interview") if call.argument.startswith("interview") else "",
        prompt(__file__, "init-existing", file=name) if path.exists() else "",
    ]
    return replace(call.prompt("\n\n".join(filter(None, parts))), proposes=True)


async def audit_command(call: Invocation) -> Submission:
    current, project = call.current, call.current.project
    said = []
    for listing in current.saved()[:_AUDITED_CONVERSATIONS]:
        log = Log.read(project.store, listing.id)
        said += [
            first_line(" ".join(word.entry.text[:1000].split()), 200) for word in reversed(log.user_words())
        ]
    earlier = (
        "\n".join(f"- {text}" for text in list(dict.fromkeys(said))[:_AUDITED_MESSAGES]) or "(nothing yet)"
    )
    limit = project.settings.current().instruction_line_limit
    return replace(call.prompt(prompt(__file__, "audit", earlier=earlier, lines=limit)), proposes=True)
