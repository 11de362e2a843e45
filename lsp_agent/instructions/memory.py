"""Auto memory: topic files and their index, in Claude Code's folder and format."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from lsp_agent.instructions import front_matter
from lsp_agent.instructions.memory_folder import default_folder, lock_file
from lsp_agent.instructions.page import Page
from lsp_agent.instructions.shelf import MAX_BYTES, Shelf, is_file, is_folder
from lsp_agent.settings.source import SettingsSource
from lsp_agent.system.errors import UserError
from lsp_agent.system.files import real, write_atomic
from lsp_agent.system.text import read_text

INDEX = "MEMORY.md"
TYPES = ("user", "feedback", "project", "reference")
MAX_LINES = 200
MAX_CHARACTERS = 25_000
MAX_UNLISTED = 50
MAX_DESCRIPTION = 300
MAX_BODY = 50_000

LINK = re.compile(r"\[([^\[\]\n]*)\]\(<?(?:\./)?([^()<>\n]+?\.md)>?(?:#[^()\n]*)?\)")


@dataclass(frozen=True)
class Topic:
    name: str
    type: str
    description: str
    path: Path


@dataclass(frozen=True)
class Index:
    path: Path
    text: str  # What a conversation gets.
    overflow: str  # Says what does not load, or is empty.


@dataclass(frozen=True)
class MemoryChange:
    """One save or forget, with all that is needed to take it back in a later process."""

    summary: str
    warning: str = ""
    path: str = ""  # The topic file, or the index for an entry that had none.
    before: str | None = None
    after: str | None = None
    added_lines: list[str] = field(default_factory=list)
    removed_lines: list[str] = field(default_factory=list)
    removed_at: int = 0


class Memory:
    def __init__(self, source: SettingsSource, readable: Callable[[Path], bool] = lambda path: True) -> None:
        self._readable = readable
        self._source = source
        self._shelf = Shelf()
        self._default: Path | None = None

    @property
    def folder(self) -> Path:
        if chosen := self._source.current().auto_memory_directory:
            return chosen
        self._default = self._default or default_folder(self._source.project)
        return self._default

    @property
    def index_path(self) -> Path:
        return self.folder / INDEX

    def topics(self) -> list[Topic]:
        return [self._topic(path) for path in self._topic_paths()]

    def index(self) -> Index:
        """The part of the index that loads, and a line for each topic that it lacks."""
        path = self.index_path
        if path.is_symlink() and not self._readable(path):
            raise UserError("it links to a file that may hold secrets, or that a permission rule covers")
        page = self._shelf.read(path) if is_file(path) else Page("")
        text, overflow = loaded_part(page.text)
        if overflow:
            text += f"\n\n[The index goes on. Read {path} for the rest.]"
        listed = {unquote(link[2]) for link in LINK.finditer(page.text)}
        unlisted = [each for each in self._topic_paths() if each.name not in listed and self._readable(each)]
        if unlisted:
            topics = map(self._topic, unlisted[:MAX_UNLISTED])
            text += "\n" + "\n".join(_entry(topic.name, topic.path, topic.description) for topic in topics)
        if (more := len(unlisted) - MAX_UNLISTED) > 0:
            text += f"\n[{more} more topic files are in {path.parent}.]"
            overflow = overflow or f"{more} topic files that the index lacks are not listed"
        return Index(path, text.strip(), overflow)

    def read(self, name: str) -> str:
        if (text := _text_of(self.path_of(name))) is None:
            raise self._unknown(name)
        return text

    def save(self, name: str, type: str, description: str, body: str) -> MemoryChange:
        description = " ".join(description.split())
        if type not in TYPES:
            raise UserError(f"A memory's type is one of {', '.join(TYPES)}.")
        if not description or len(description) > MAX_DESCRIPTION or len(body) > MAX_BODY:
            raise UserError(
                f"A memory needs a description of at most {MAX_DESCRIPTION} characters, "
                f"and its body may have {MAX_BODY:,}."
            )
        with self._locked():
            path = self.path_of(name)
            before = _text_of(path)
            after = _topic_text(before or "", path.stem, type, description, body)
            lines = self._index_lines()
            entry = _entry(self._topic(path).name if before else path.stem, path, description)
            position, removed = _take_entries(lines, path.name)
            # The newest comes first, so what an overflow cuts off is never a fresh correction.
            lines.insert(_first_entry(lines), entry)
            _put(path, after)
            try:
                self._write_index(lines)
            except UserError:
                _put(path, before)
                raise
        _, overflow = loaded_part(Page("\n".join(lines)).text)
        warning = overflow and f"The memory index is full: {overflow}. Shorten {self.index_path}."
        summary = f"{'Updated' if before else 'Saved'} memory {path.stem}: {description}"
        return MemoryChange(summary, warning, str(path), before, after, [entry], removed, position)

    def forget(self, name: str) -> MemoryChange:
        """Remove a topic and its entry, or the one line of the index that holds these words."""
        with self._locked():
            lines = self._index_lines()
            path = self.path_of(name)
            before = _text_of(path)
            position, removed = _take_entries(lines, path.name)
            if before is None and not removed:
                bare = [line for line in lines if name.lower() in line.lower() and not LINK.search(line)]
                if len(bare) != 1:
                    raise self._unknown(name)
                position = lines.index(bare[0])
                removed = [lines.pop(position)]
            if removed:
                self._write_index(lines)
            _put(path, None)
        return MemoryChange(f"Forgot memory {name}", "", str(path), before, None, [], removed, position)

    def undo(self, change: MemoryChange) -> None:
        """Take back one change, and leave what was saved since."""
        path = Path(change.path)
        with self._locked():
            if path.parent != self.folder or _text_of(path) != change.after:
                raise UserError(f"The memory {path.stem} has changed since, so it was left as it is: {path}")
            lines = [line for line in self._index_lines() if line not in change.added_lines]
            lines[change.removed_at : change.removed_at] = change.removed_lines
            _put(path, change.before)
            self._write_index(lines)

    def path_of(self, name: str) -> Path:
        """The topic file of that name, or the one that saving it would make. Always inside the folder."""
        stem = re.sub(r"\.md$", "", name.strip(), flags=re.IGNORECASE)
        plain = re.sub(r"[^\w-]+", "-", stem).strip("-").lower()
        if not plain or len(plain.encode()) > 200 or re.search(r"[/\\]|^\.\.", stem) or plain == "memory":
            raise UserError(
                f"`{name[:80]}` cannot name a memory. Use a few words, such as `package-manager`."
            )
        known = {topic.name.lower(): topic.path for topic in self.topics()}
        known |= {path.stem.lower(): path for path in self._topic_paths()}
        path = known.get(stem.lower()) or known.get(plain) or self.folder / f"{plain}.md"
        if not real(path).is_relative_to(real(self.folder)):
            raise UserError(f"{path} links to a file outside the memory folder, so it is left alone.")
        return path

    def _topic_paths(self) -> list[Path]:
        folder = self.folder
        return sorted(path for path in folder.glob("*.md") if path.name != INDEX) if is_folder(folder) else []

    def _topic(self, path: Path) -> Topic:
        try:
            if path.is_symlink() and not real(path).is_relative_to(real(self.folder)):
                raise UserError("it links to a file outside the memory folder")
            page = self._shelf.read(path)
        except UserError as error:
            return Topic(path.stem, "", f"(not read: {error})", path)
        nested = page.front.fields.get("metadata")
        found = nested and re.search(r"\btype:\s*[\"']?(\w+)", nested.value)
        kind = page.front.word("type") or (found[1] if found else "")
        description = page.front.text("description") or page.text.partition("\n")[0].lstrip("# ")
        return Topic(page.front.text("name") or path.stem, kind, description[:MAX_DESCRIPTION], path)

    def _index_lines(self) -> list[str]:
        text = (_text_of(self.index_path) or "").rstrip()
        return re.split(r"\r\n|\r|\n", text) if text else []

    def _write_index(self, lines: list[str]) -> None:
        _put(self.index_path, "".join(f"{line}\n" for line in lines))

    def _unknown(self, name: str) -> UserError:
        names = ", ".join(path.stem for path in self._topic_paths()[:MAX_UNLISTED]) or "none"
        return UserError(f"No memory is named `{name}`. The memories are: {names}.")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Two editors may be saving at once."""
        from filelock import FileLock, Timeout

        try:
            with FileLock(lock_file(self.folder), timeout=10):
                yield
        except Timeout:
            raise UserError(f"Another process is holding the memories in {self.folder}. Try again.") from None
        except OSError as error:
            raise UserError(f"The memories in {self.folder} cannot be changed: {error.strerror}.") from None


def loaded_part(text: str) -> tuple[str, str]:
    """The whole lines of an index that load, and what to say of the rest."""
    lines = text.split("\n")
    kept = "\n".join(lines[:MAX_LINES])
    if len(kept) > MAX_CHARACTERS:
        kept = kept[: MAX_CHARACTERS + 1].rpartition("\n")[0] or kept[:MAX_CHARACTERS]
    if kept == text:
        return text, ""
    cut = max(1, len(lines) - kept.count("\n") - 1)
    rest = "the last line does not" if cut == 1 else f"the last {cut} lines do not"
    return kept, f"only its first {MAX_LINES} lines or {MAX_CHARACTERS:,} characters load, and {rest}"


def _entry(title: str, path: Path, description: str) -> str:
    title = re.sub(r"[\[\]]", "", title)
    link = path.name.replace(" ", "%20").replace("(", "%28").replace(")", "%29")
    return f"- [{title}]({link}): {description}"


def _take_entries(lines: list[str], file_name: str) -> tuple[int, list[str]]:
    """Remove the lines whose first link is to that file. Gives where they were, and the lines."""
    found = [
        at for at, line in enumerate(lines) if (link := LINK.search(line)) and unquote(link[2]) == file_name
    ]
    return (found[0] if found else 0), [lines.pop(at) for at in reversed(found)][::-1]


def _first_entry(lines: list[str]) -> int:
    """Below the front matter and the title."""
    at = front_matter.split("\n".join(lines) + "\n")[0].lines
    if at < len(lines) and lines[at].startswith("# "):
        at += 2 if lines[at + 1 : at + 2] == [""] else 1
    return at


def _topic_text(old: str, name: str, kind: str, description: str, body: str) -> str:
    """The keys that we do not know stay as they were written."""
    front, old_body = front_matter.split(old)
    fields = {key: found.raw for key, found in front.fields.items()}
    fields.setdefault("name", f"name: {json.dumps(name, ensure_ascii=False)}")
    fields["description"] = f"description: {json.dumps(description, ensure_ascii=False)}"
    nested, count = re.subn(
        r"(\btype:\s*)[\"']?\w+[\"']?", rf"\g<1>{kind}", fields.get("metadata", ""), count=1
    )
    if count and "type" not in fields:
        fields["metadata"] = nested
    else:
        fields["type"] = f"type: {kind}"
    return "\n".join(
        ["---", *fields.values(), "---", "", body.strip() or old_body.strip() or description, ""]
    )


def _text_of(path: Path) -> str | None:
    try:
        return read_text(path, MAX_BYTES)
    except FileNotFoundError:
        return None


def _put(path: Path, text: str | None) -> None:
    if text is None:
        path.unlink(missing_ok=True)
    else:
        write_atomic(path, text.encode("utf-8", "replace"))
