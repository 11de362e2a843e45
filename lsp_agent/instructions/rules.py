"""When a file in `.claude/rules` loads."""

from collections.abc import Sequence
from dataclasses import dataclass

from lsp_agent.instructions.front_matter import Fault, FrontMatter
from lsp_agent.instructions.globs import MAX_EXPANSIONS, Glob, compile_glob
from lsp_agent.system.errors import UserError


@dataclass(frozen=True)
class RuleScope:
    always: bool = False
    globs: Sequence[Glob] = ()
    bad_globs: Sequence[Fault] = ()


def rule_scope(front: FrontMatter) -> RuleScope:
    """A rule whose front matter cannot be read is never taken for one that always applies."""
    items = front.fields["paths"].items() if "paths" in front.fields else []
    if not items:
        return RuleScope(always=front.fault is None)
    if all(written == "**" for written, _ in items):
        return RuleScope(always=True)
    globs, faults, budget = [], [], MAX_EXPANSIONS
    for written, line in items:
        try:
            globs.append(compile_glob(written, budget))
            budget -= len(globs[-1].expressions)
        except UserError as error:
            faults.append(Fault(line, f"the glob `{written[:60]}` {error}"))
    return RuleScope(globs=globs, bad_globs=faults)
