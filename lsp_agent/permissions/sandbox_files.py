"""Which files a sandbox hides or protects: secrets, protected files, and what rules and settings name."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

from lsp_agent.permissions.path_patterns import PathPattern
from lsp_agent.permissions.policy import Policy
from lsp_agent.permissions.rules import READERS, WRITERS
from lsp_agent.permissions.secret_copies import SecretCopies
from lsp_agent.permissions.sensitive import is_protected
from lsp_agent.sandbox.scan import Kind
from lsp_agent.settings.values import SandboxRules
from lsp_agent.system.files import within


class Frozen(Hashable, Protocol):
    """A check that forbids edits."""

    def protects(self, path: str) -> bool: ...


class SandboxFiles:
    """Made for one command. The first policy is the settings', and any others are those of skills."""

    def __init__(
        self,
        policies: Sequence[Policy],
        allowed: Sequence[str],
        settings: SandboxRules,
        root: Path,
        readable: Sequence[Path],
        writable: Sequence[Path],
        chosen: Sequence[Path] = (),
        frozen: Sequence[Frozen] = (),
    ) -> None:
        """`chosen` are those of the readable paths that the user allowed in this conversation."""
        # A folder in the workspace can be read anyway, so allowing it can only mean its secrets.
        self._opened = [path for path in chosen if root in path.parents]
        self._files = [policies[0].files(allowed), *(policy.files() for policy in policies[1:])]
        self._root, self._readable, self._writable = root, readable, writable
        self._deny_read = [_pattern(text, root) for text in settings.deny_read]
        self._deny_write = [_pattern(text, root) for text in settings.deny_write]
        self._frozen = frozen
        self._copies = list(self._files[0].copies)
        rules = [rule for policy in policies for rule in policy.listing(allowed)]
        about_files = [rule for rule in rules if rule[1].lower().startswith(_FILE_TOOLS)]
        guarded = (*self._copies, *frozen, *policies[0].protected())
        self.key: Hashable = (*about_files, settings, *readable, None, *writable, None, *guarded)

    @cached_property
    def named(self) -> Sequence[Path]:
        patterns = [
            *self._deny_read,
            *self._deny_write,
            *(p for f in self._files for p in f.guarded_patterns()),
        ]
        return [*(folder for pattern in patterns for folder in pattern.followed), *map(Path, self._copies)]

    def classify(self, path: str) -> Kind | None:
        kind = self._by_rules(path)
        return kind or (
            "protected" if self._frozen and any(each.protects(path) for each in self._frozen) else None
        )

    def may_appear(self, path: Path) -> bool:
        return self._by_rules(str(path)) is None and any(each.protects(str(path)) for each in self._frozen)

    def _by_rules(self, path: str) -> Kind | None:
        patterns = (*self._deny_read, *self._deny_write)
        if not (
            any(files.may_guard(path) for files in self._files) or any(p.matches(path) for p in patterns)
        ):
            return None
        file = Path(path)
        allowed = file in self._readable or any(within(file, folder) for folder in self._opened)
        if self.is_under_rule(file) or not (allowed or self._files[0].readable(file)):
            return "hidden"
        if any(pattern.matches(path) for pattern in self._deny_write):
            return "protected"
        found = (files.write_restriction(file, "Edit") for files in self._files)
        # What is not firm guards a secret, which the user may have allowed by its name.
        lifted = file in self._writable and not is_protected(path)
        guards = [each for each in found if each and (each.firm or each.decision == "deny" or not lifted)]
        return "protected" if guards else None

    def is_under_rule(self, path: Path) -> bool:
        """Whether more than its name hides it. An allowed folder within a denied one shows."""

        def reopened(matches: Callable[[str], bool]) -> bool:
            return any(within(path, allowed) and matches(str(allowed)) for allowed in self._readable)

        return any(files.read_restriction(path, content=False) for files in self._files) or any(
            pattern.matches(str(path)) and not reopened(pattern.matches) for pattern in self._deny_read
        )

    def moved(self, secrets: Sequence[tuple[Path, Path]]) -> None:
        sources = {source for source, _ in secrets}
        SecretCopies().note(secrets, lambda path: path not in sources)


_FILE_TOOLS = tuple(name.lower() for name in (*READERS, *WRITERS, "MultiEdit", "*"))


@lru_cache(maxsize=1024)
def _pattern(text: str, root: Path) -> PathPattern:
    return PathPattern(text, root, wide=True)
