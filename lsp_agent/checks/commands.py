"""Whether a shell command runs what a `forbid_command` check forbids."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from lsp_agent.checks.check import Check
from lsp_agent.checks.scripts import Run, runs_of
from lsp_agent.permissions.rules import ARGS, Rule, parse_rule
from lsp_agent.system.files import shown
from lsp_agent.system.text import one_line


def forbidden_parts(
    checks: Sequence[Check], command: str, root: Path, readable: Callable[[Path], bool] = lambda path: False
) -> list[str | None]:
    """For each check, the text that breaks it, to quote. It reads scripts, so call it off the event loop."""
    runs = runs_of(command, root) if any(not check.conditions for check in checks) else []

    def part(check: Check) -> str | None:
        if check.conditions:
            return command if all(each.holds(command) for each in check.conditions) else None
        if not (run := next(filter(_matcher(check.value), runs), None)):
            return None
        if not run.file:
            return command
        place = shown(run.file, root) + (f":{run.line + 1}" if run.line is not None else "")
        return f"{place}: {one_line(run.text, 200)}" if readable(run.file) else f"a command in {place}"

    return [part(check) for check in checks]


def forbidden_part(check: Check, command: str, root: Path) -> str | None:
    return forbidden_parts([check], command, root)[0]


def _matcher(pattern: str) -> Callable[[Run], bool]:
    """More arguments do not excuse a command, nor do arguments in front of the pattern's options."""
    rule = parse_rule(f"Bash({pattern})")
    written = ((rule.without_parameter_name() or rule).specifier or "*").replace(ARGS, "*")
    stem = " ".join(re.sub(r"[ :]\*$", "", written).split())
    forms = [written, f"{stem} *"]
    if " -" in stem:
        forms.append(f"{stem.replace(' -', ' * -', 1)} *")
    rules = [Rule("Bash", form) for form in dict.fromkeys(forms)]
    start = re.split(r"[\s*\\]", stem)[0]
    return lambda run: any(
        each.matches(text) for text in run.spellings if text.startswith(start) for each in rules
    )
