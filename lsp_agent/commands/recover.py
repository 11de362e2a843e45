"""`/recover`: lists and restores the branches, tags, stashes and repositories that git has lost."""

import time

from lsp_agent.agent.git_damage import ReportedHistory
from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, plain, table
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import shown
from lsp_agent.workspace.git_backup.mirror import KEPT_DAYS
from lsp_agent.workspace.git_backup.recovery import Recoverable

_LISTED = 50
_OFFERED = 6


@command("[ID… | all]", "List or restore lost branches, tags and stashes", "exclusive")
async def recover_command(call: Invocation) -> Output:
    backups = call.session.project.backups
    items, damage = await backups.recoverable()
    ReportedHistory(call.session.agent.state).tell(damage)
    if not (keys := call.argument.split()) or (keys == ["all"] and not items):
        return _listing(call, items)
    if keys != ["all"]:
        if unknown := [key for key in keys if key not in {item.key for item in items}]:
            raise UserError(
                f"There is nothing to recover with the id {unknown[0][:40]}. /recover lists them."
            )
        items = [item for item in items if item.key in keys]
    lines = []
    for item in reversed(items):  # The oldest first, so that stashes keep their order.
        try:
            lines.append(await backups.recover(item))
        except (UserError, OSError) as error:
            lines.append(f"Could not restore the {item.title}: {error}")
    call.session.checkout.git.refresh()
    return call.output("\n\n".join(map(plain, lines)))


def _listing(call: Invocation, items: list[Recoverable]) -> Output:
    if not items:
        return call.output(
            "There is nothing to recover. Git is backed up before each command that can write in the "
            f"sandbox, and lost branches, tags and stashes are listed here for {KEPT_DAYS} days."
        )
    # The notices were about these, so they come first.
    items = sorted(items, key=lambda item: not item.loss.unreachable)
    rows = [
        [
            code(item.key),
            plain(item.title),
            "moved" if item.loss.moved else "removed",
            time.strftime("%Y-%m-%d %H:%M", time.localtime(item.loss.time)),
        ]
        for item in items[:_LISTED]
    ]
    folder = code(shown(call.session.project.backups.folder, call.session.root))
    more = f"There are {len(items) - _LISTED} more. " if items[_LISTED:] else ""
    hint = f"{more}`/recover ID` restores one, under a new name if its own is taken. Backups: {folder}"
    offers = [Offer(f"Recover the {item.title}", f"/recover {item.key}") for item in items[:_OFFERED]]
    return call.output(f"{table(['Id', 'What', 'Was', 'Found'], rows)}\n\n{hint}", offers)
