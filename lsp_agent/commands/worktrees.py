"""`/worktrees`: lists, removes, restores and purges the project's worktrees."""

from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.project.worktrees.registry import Listing
from lsp_agent.system.files import shown, size_text

_OFFERED = 6


@command("[remove NAME | restore NAME | purge NAME]", "List, remove or restore worktrees")
async def worktrees_command(call: Invocation) -> Output:
    registry = call.session.worktrees.registry
    await call.host.closed()
    match call.argument.split():
        case []:
            return _listing(call, await registry.listing())
        case ["remove", name]:
            removed = await registry.remove(name)
            unmerged = f", with its unmerged work in {_files(removed.unmerged)}" if removed.unmerged else ""
            text = f"Removed the worktree {code(name)}. Its contents are saved{unmerged}."
            hint = f"{code(f'/worktrees restore {name}')} brings it back."
            return call.output(f"{text} {hint}", [Offer("Undo", f"/worktrees restore {name}")])
        case ["restore", name]:
            notes = await registry.restore(name)
            text = " ".join([f"Restored the worktree {code(name)}.", *map(plain, notes)])
            return call.output(text, [Offer("Open it", f"/new worktree {name}")])
        case ["purge", name]:
            await registry.purge(name)
            return call.output(f"Permanently deleted the saved copy of the worktree {code(name)}.")
    raise call.usage()


def _listing(call: Invocation, found: list[Listing]) -> Output:
    if not found:
        return call.output("There is no worktree. `/new worktree [NAME]` opens a conversation in one.")
    rows, offers = [], []
    for each in sorted(found, key=lambda each: each.removed):
        place = "" if each.removed else code(shown(each.root, call.session.root))
        rows.append([code(each.name), _state(each), size_text(each.size), _unmerged(each), place])
        if not each.removed and (each.unmerged or not each.user):
            verb, text = ("Merge", "/merge") if each.unmerged else ("Remove", "/worktrees remove")
            offers.append(Offer(f"{verb} {each.name}", f"{text} {each.name}"))
    hint = "`/new worktree NAME` opens one. `/worktrees remove NAME` saves it first, so it can be restored."
    if any(each.removed for each in found):
        hint += (
            " `/worktrees restore NAME` brings one back, and `/worktrees purge NAME` deletes it permanently."
        )
    listed = table(["Name", "State", "Size", "Unmerged", "Folder"], rows)
    return call.output(f"{listed}\n\n{hint}", offers[:_OFFERED])


def _state(each: Listing) -> str:
    if each.removed:
        return "removed" if each.is_saved else "folder missing"
    return f"in use by {plain(each.user)}" if each.user else "idle"


def _unmerged(each: Listing) -> str:
    if each.unmerged is None:
        return "unknown"
    return (_files(each.unmerged) if each.unmerged else "none") + (" when removed" if each.removed else "")


def _files(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"
