"""The many ways to write a path on Windows, Git Bash's included, reduced to one without a disk."""

import ntpath
import os
import posixpath
import re

# A folder that cannot exist. A path to a device or to another computer is put in it, so that it can be judged
# without being opened: even a look at a network path sends that computer the user's login.
OUT_OF_REACH = "<out of reach>"

_NAMESPACE = re.compile(r"(?://[?.]|/\?\?)/+(?:(?=[a-z]:)|(unc/))", re.IGNORECASE)
_BASH_DRIVE = re.compile(r"(?:(?:/proc)?/cygdrive)?/([a-z]):?(?=/|\Z)", re.IGNORECASE)
_DRIVE = re.compile(r"([a-z]):", re.IGNORECASE)
_SHARE = re.compile(r"//([^/]+)/*([^/]*)")
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\..*)?", re.IGNORECASE)
_THIS_COMPUTER = re.compile(r"localhost\.?|127(\.\d+){3}|\[?::1\]?|0?--1\.ipv6-literal\.net", re.IGNORECASE)
_HOME = re.compile(r"\A(%USERPROFILE%|\$env:USERPROFILE|\$HOME)(?=[/\\]|\Z)", re.IGNORECASE)
_MAIN_STREAM = re.compile(r"(::\$DATA|:(\$I30)?:\$INDEX_ALLOCATION)\Z", re.IGNORECASE)


def normal(written: str, folder: str, *, any_share: bool = False) -> str:
    """The absolute path that a name written in `folder` stands for. A stream stands for its file."""
    drive, names = _split(written, folder)
    names = [name for each in names if (name := _file_of(each))]
    home = _split(folder, folder)[0]
    drive = home if _is_same_share(drive, home) else drive
    is_remote = drive.startswith("//") and drive != home and not any_share
    if is_remote or any(map(_DEVICE.fullmatch, names)):
        # As one name, which no longer ends in a device's.
        drive, names = home, [OUT_OF_REACH, " ".join([*re.findall(r"[^/:]+", drive), *names]) + "|"]
    return "/".join([drive, *(names or [""])]).replace("/", "\\")


def refusal(written: str, folder: str) -> str | None:
    """Why no tool may use this path, to follow the path in a sentence."""
    drive, names = _split(written, folder)
    if drive.startswith(("//?", "//.")) or any(_DEVICE.fullmatch(_file_of(name)) for name in names):
        return "names a device on Windows, not a file. Use another name."
    if OUT_OF_REACH in normal(written, folder):
        return "is on a network share other than the project's. Ask the user to map it to a drive letter."
    if any(":" in _MAIN_STREAM.sub("", name) for name in names):
        return "has a colon, which on Windows names a hidden stream of a file. Use another name."
    return None


def meant_patterns(pattern: str) -> list[str]:
    """What a pattern means if it is written as a path is on Windows, or in Git Bash."""
    text = _HOME.sub("~", pattern)
    text = ntpath.expandvars(text) if text.startswith("%") else text
    if "\\]" not in text and not text.startswith(
        "\\\\"
    ):  # The first escapes brackets, the second is a share.
        text = re.sub(r"\\+", "/", text)
    return [text, f"/{text}"] if _BASH_DRIVE.match(text) else [text]


def drive_of_pattern(pattern: str, folder: str) -> tuple[str, str] | None:
    """The drive or share that a rule's pattern starts at, and the rest. `/c/` there is a project's folder."""
    text = pattern.replace("\\", "/")
    if prefix := _NAMESPACE.match(text):
        text, pattern = ("//" if prefix[1] else "") + text[prefix.end() :], "\\\\" if prefix[1] else ""
    if drive := re.match(r"/*([a-z]):/|//(?:cygdrive/)?([a-z])(?:/|\Z)", text, re.IGNORECASE):
        # After a start with forward slashes, a backslash escapes as in any other pattern.
        rest = (pattern if pattern.startswith(drive[0]) else text)[drive.end() :]
        return f"{(drive[1] or drive[2]).upper()}:/", rest
    if share := _SHARE.match(text):
        name, home = _split(share[0], folder)[0], _split(folder, folder)[0]
        if (is_home := _is_same_share(name, home)) or pattern.startswith("\\\\"):
            return f"{home if is_home else name}/", text[share.end() :].lstrip("/")
    return None


def _is_same_share(one: str, other: str) -> bool:
    """WSL's files are served under two host names."""
    return len({each.lower().replace("//wsl$/", "//wsl.localhost/") for each in (one, other)}) == 1


def _split(written: str, folder: str) -> tuple[str, list[str]]:
    """The drive or share, and the names below it, with each `..` applied."""
    text = written.replace("\\", "/")
    if prefix := _NAMESPACE.match(text):
        text = ("//" if prefix[1] else "") + text[prefix.end() :]
    if share := _SHARE.match(text):
        host, name = share.groups()
        is_here = _THIS_COMPUTER.fullmatch(host) or host.lower() == os.environ.get("COMPUTERNAME", "").lower()
        drive = f"{name[0].upper()}:" if is_here and re.fullmatch(r"[A-Za-z]\$", name) else f"//{host}/{name}"
        return drive, _names(text[share.end() :])
    home, start = ntpath.splitdrive(folder) if written == folder else _joined(_split(folder, folder))
    if letter := _DRIVE.match(text):
        drive, rest = letter[0].upper(), text[2:]
        # `C:name` starts at the working folder if that is on the same drive.
        return drive, _names(f"{start}/{rest}" if drive == home and not rest.startswith("/") else rest)
    if not text.startswith("/"):
        # For Git Bash, the drives are folders side by side, and `..` can lead from one to another.
        joined = posixpath.normpath(f"{start}/{text}".lstrip("/") or ".")
        if not (joined.startswith("../") and _DRIVE.match(home)):
            return home, _names(joined)
        text = joined
    elif written.startswith("\\"):
        return home, _names(text)
    text = "/" + "/".join(_names(text))
    if mounted := _BASH_DRIVE.match(text):
        return f"{mounted[1].upper()}:", _names(text[mounted.end() :])
    if text.startswith("/proc/sys/"):  # Git Bash's way to Windows's own names for disks.
        return "//./", _names(text)
    if f"{text}/".startswith("/tmp/") and _DRIVE.match(temporary := os.environ.get("TEMP", "")):
        return _split(temporary + text.removeprefix("/tmp"), folder)
    return home, _names(text)


def _joined(place: tuple[str, list[str]]) -> tuple[str, str]:
    return place[0], "/".join(place[1])


def _names(path: str) -> list[str]:
    return [name for name in posixpath.normpath(f"/{path.lstrip('/')}").split("/") if name]


def _file_of(name: str) -> str:
    """Without its stream, and without the dots and spaces that Windows drops from the end of a name."""
    return name.partition(":")[0].rstrip(". ")
