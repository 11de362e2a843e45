"""Commands that run other commands: which are looked through, and what the others may be hiding."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath

from lsp_agent.permissions.shell import sources
from lsp_agent.permissions.words import Word
from lsp_agent.system.paths import WINDOWS
from lsp_agent.system.spelling import USUALLY_IGNORED, folded

# Each with the options that it may have, and still do nothing but run the rest.
_TRANSPARENT = {
    "time": r"(-p )?",
    "nohup": "",
    "nice": r"(-n ?-?\d+ |-\d+ |--adjustment[= ]-?\d+ )?",
    "timeout": r"(-[sk] ?\w+ |--(signal|kill-after)[= ]\w+ |--(foreground|preserve-status) )*[\d.]+[smhd]? ",
    "stdbuf": r"(-[ioe] ?\w+ )+",
    "command": "",
}
_OPAQUE = {
    *_TRANSPARENT,
    *("builtin", "busybox", "chroot", "doas", "env", "exec", "flock", "ionice", "parallel", "setsid"),
    *("nocorrect", "noglob", "strace", "sudo", "watch", "xargs"),
}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "su", "watch", "eval", "trap", "flock"}
WRAPPERS = _OPAQUE | _SHELLS
FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir", "-delete", "-fls", "-fprint", "-fprint0", "-fprintf"}
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_MAX_OPTIONS = 12

_HARMLESS_VARIABLE = re.compile(
    r"(LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|CI|DEBUG|NODE_ENV|RAILS_ENV|RUST_LOG"
    r"|RUST_BACKTRACE|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED|GOOS|GOARCH|CGO_ENABLED)"
    r"=[\w.,:@*-]*|(GIT_)?PAGER=(cat)?"
)


def is_harmless_variable(assignment: Word) -> bool:
    return assignment.known and bool(_HARMLESS_VARIABLE.fullmatch(assignment.text))


def program(words: Sequence[Word]) -> str:
    """The command's name without its folder. On macOS `RM` is `rm`, and on Windows so is `rm.exe`."""
    name = _file_name(words)
    if WINDOWS:
        name = re.sub(r"\.(exe|com|cmd|bat)[. ]*\Z", "", name, flags=re.IGNORECASE)
    return folded(name) if USUALLY_IGNORED else name


def _file_name(words: Sequence[Word]) -> str:
    text = words[0].text if words else ""
    return PurePosixPath(text.replace("\\", "/") if WINDOWS else text).name


def unwrapped(words: list[Word]) -> list[Word]:
    """The command behind `timeout`, `nice` and their like."""
    for _ in range(_MAX_OPTIONS):
        if not words or (options := _TRANSPARENT.get(words[0].text)) is None:
            break
        for start in range(1, min(len(words), _MAX_OPTIONS)):
            own = words[1:start]
            plain = all(word.known and " " not in word.text for word in own)
            fits = plain and re.fullmatch(options, "".join(f"{word.text} " for word in own))
            if fits and not words[start].text.startswith("-"):
                words = words[start:]
                break
        else:
            break
    return words


def split_git(words: Sequence[Word]) -> tuple[list[Word], list[Word]]:
    """The options before git's subcommand, and the subcommand with its arguments."""
    index = 1
    while index < len(words) and words[index].text.startswith("-"):
        index += 2 if words[index].text in _GIT_OPTIONS_WITH_VALUE else 1
    return list(words[1:index]), list(words[index:])


def find_commands(words: list[Word]) -> Iterator[list[Word]]:
    """What `find` runs for `-exec` and its like."""
    for start in (index + 1 for index, word in enumerate(words) if word.text.startswith(("-exec", "-ok"))):
        end = next((i for i in range(start, len(words)) if words[i].text in (";", "+")), len(words))
        yield words[start:end]


def hidden_commands(words: list[Word]) -> Iterator[list[Word]]:
    """What `sudo`, `xargs` or `find -exec` may run. Their options are not known, so every start is tried."""
    name = program(words)
    fed = [Word("{}", "{}", known=False)] if name in ("find", "xargs", "parallel") else []
    if name == "find":
        for command in islice(find_commands(words), _MAX_OPTIONS):
            yield [*command, *fed]
            if program(command) != "find":
                yield from hidden_commands(command)
    elif name in _OPAQUE and not (name == "command" and words[1:2] and words[1].text in ("-v", "-V")):
        for start in range(1, min(len(words), _MAX_OPTIONS)):
            yield [*words[start:], *fed]


def runs_its_input(words: Sequence[Word]) -> bool:
    return program(words) in _SHELLS and all(word.text.startswith("-") for word in words[1:])


def hidden_scripts(words: Sequence[Word]) -> list[str]:
    """What `sh -c` or `eval` may run."""
    if program(words) not in _SHELLS:
        return []
    operands = [word.text for word in words[1:] if not word.text.startswith("-")]
    if program(words) in ("eval", "watch"):
        return [" ".join(word.text for word in words[1:]), *operands[:3]]
    has_script = program(words) == "trap" or any(re.fullmatch(r"-\w*c\w*", word.text) for word in words)
    return operands[:3] if has_script else []


def spellings(words: list[Word]) -> list[str]:
    """The command as written, and without the quotes that make no difference."""
    plain = [word.source if re.search(r"\s", word.text) or not word.text else word.text for word in words]
    found = [" ".join(sources(words)), " ".join(plain)]
    if plain[:2] == ["git", "--no-pager"]:
        found.append(" ".join(["git", *plain[2:]]))
    return found


def command_spellings(words: list[Word]) -> list[str]:
    """All that a restriction is held against: also without the program's folder, and git's own options."""
    name = Word.plain(program(words))
    shapes = [words, [name, *words[1:]], *([[name, *split_git(words)[1]]] if name.text == "git" else [])]
    if (written := _file_name(words)) != name.text:
        shapes += [[Word.plain(each), *words[1:]] for each in (written, written[: len(name.text)])]
    return [text for shape in shapes for text in (*spellings(shape), " ".join(w.text for w in shape))]
