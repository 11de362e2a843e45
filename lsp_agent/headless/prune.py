"""`lsp-agent prune`: shows which old checkpoints can be freed, asks, and frees them."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from lsp_agent.headless.terminal import inert
from lsp_agent.storage.prune import OPEN, RECENT, REVIEW, UNDO, OldConversation, Plan, Pruner
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import size_text
from lsp_agent.system.folders import project_name, projects_folder
from lsp_agent.system.text import one_line

_LISTED = 20
_LOSS = (
    "`/rewind` and `/revert` will no longer restore the files that these conversations changed. "
    "The conversations themselves stay, and can be resumed."
)
_KEPT = {
    OPEN: "open now",
    RECENT: "used in the last {days:g} days",
    REVIEW: "with changes under review (--close-reviews accepts those changes)",
    UNDO: "with a revert, rewind or merge that `/undo` can take back (from that point on)",
}


def run(days: float, all_projects: bool, close_reviews: bool, yes: bool, dry_run: bool) -> int:
    """The exit code is 1 if a project failed, or if there was something to free and nobody to ask."""
    own = projects_folder() / project_name(Path.cwd().resolve())
    folders = sorted(projects_folder().glob("*/")) if all_projects else [own]
    plans, failed = {}, False
    for folder in folders:
        with closing(pruner := Pruner(folder, days, close_reviews)):
            try:
                plan = pruner.plan()
            except UserError as error:
                failed = _failure(pruner, error)
                continue
        if plan.size or plan.conversations or plan.kept:
            print(inert("\n".join(_described(pruner, plan, days))))
        if plan.size:  # Otherwise its conversations would lose their rewinds for nothing.
            plans[pruner] = plan
    if not plans:
        if not failed:
            print("Nothing to free." + " --all looks at your other projects too." * (not all_projects))
        return int(failed)
    if any(plan.conversations for plan in plans.values()):
        print(_LOSS)
    total = size_text(sum(plan.size for plan in plans.values()))
    if dry_run:
        print(f"This would free about {total}.")
        return int(failed)
    if not (yes or _confirmed(total)):
        print("Nothing was freed.")
        return int(failed)
    freed = 0
    for pruner, plan in plans.items():
        with closing(pruner):
            try:
                freed += pruner.free(plan)
            except UserError as error:
                failed = _failure(pruner, error)
    print(f"Freed {size_text(freed)}.")
    return int(failed)


def _confirmed(total: str) -> bool:
    if not sys.stdin.isatty():
        raise UserError(f"This would free about {total}. There is no terminal to ask on, so add --yes.")
    try:
        return input(f"Free about {total}? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _failure(pruner: Pruner, error: UserError) -> bool:
    print(inert(f"{_title(pruner)}: {error}"), file=sys.stderr)
    return True


def _title(pruner: Pruner) -> str:
    return f"{pruner.root or pruner.folder}{' (the folder is gone)' * pruner.is_gone}"


def _described(pruner: Pruner, plan: Plan, days: float) -> Iterator[str]:
    yield f"{_title(pruner)}: {size_text(plan.size)} can be freed."
    if plan.size:
        yield from _listed(plan.conversations)
    elif plan.conversations:
        yield (
            f"  Kept: the checkpoints of {_counted(len(plan.conversations), 'old conversation')}, since "
            "other conversations share them, or may still use them while one is open."
        )
    if plan.caches:
        yield f"  Package caches of the sandbox: {size_text(plan.caches)}"
    if plan.copies:
        files = _counted(len(plan.copies), "file")
        yield f"  Old copies of {files} that an editor saved over, in {plan.copies[0].parent}"
    for why, text in _KEPT.items():
        if plan.kept[why]:
            conversations = _counted(plan.kept[why], "conversation")
            yield f"  Kept: the checkpoints of {conversations} {text.format(days=days)}."


def _listed(conversations: Sequence[OldConversation]) -> Iterator[str]:
    for each in conversations[::-1][:_LISTED]:
        day, name = time.strftime("%Y-%m-%d", time.localtime(each.updated)), one_line(each.name, 60)
        yield f"  {day}  {each.id[:8]}  {name} ({_counted(each.files, 'file')})"
    if len(conversations) > _LISTED:
        yield f"  and {_counted(len(conversations) - _LISTED, 'older conversation')}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
