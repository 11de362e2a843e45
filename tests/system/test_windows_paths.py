"""Windows's ways to write a path. The logic needs no Windows; tests/windows runs it there."""

import ntpath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsp_agent.system.windows_paths import OUT_OF_REACH, drive_of_pattern, meant_patterns, normal, refusal

PROJECT = r"C:\work\proj"
KEY = r"C:\work\proj\private\k.txt"
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.fixture(autouse=True)
def _variables(monkeypatch):
    monkeypatch.setenv("COMPUTERNAME", "DESK")
    monkeypatch.setenv("TEMP", r"C:\Users\me\Temp")


@pytest.mark.parametrize(
    "written",
    [
        "private/k.txt",
        r"c:\work\proj\private\k.txt",
        r"\work\proj\private\k.txt",
        r"C:private\k.txt",
        "/c/work/proj/private/k.txt",
        "/c:/work/proj/private/k.txt",
        "///c/work/proj/private/k.txt",
        "/d/../c/work/proj/private/k.txt",
        "../../../c/work/proj/private/k.txt",
        "/cygdrive/c/work/proj/private/k.txt",
        "/proc/cygdrive/c/work/proj/private/k.txt",
        rf"\\?\{KEY}",
        rf"\\.\{KEY}",
        rf"\??\{KEY}",
        r"\\localhost\c$\work\proj\private\k.txt",
        r"\\desk\C$\work\proj\private\k.txt",
        r"\\?\UNC\127.0.0.1\c$\work\proj\private\k.txt",
        "private./k.txt . ",
        "private/k.txt::$DATA",
        "private::$INDEX_ALLOCATION/k.txt",
        "private:$I30:$INDEX_ALLOCATION/k.txt",
    ],
)
def test_each_spelling_is_the_same_path(written):
    assert (normal(written, PROJECT), refusal(written, PROJECT)) == (KEY, None)


@pytest.mark.parametrize(
    ("written", "path"),
    [
        ("/d", "D:\\"),
        ("d:notes", r"D:\notes"),
        (r"\d\notes", r"C:\d\notes"),
        ("/docs/a", r"C:\docs\a"),
        ("/tmp/a", r"C:\Users\me\Temp\a"),
        ("../../../..", "C:\\"),
        ("console/null.txt", rf"{PROJECT}\console\null.txt"),
    ],
)
def test_other_paths_stay_apart(written, path):
    assert normal(written, PROJECT) == path


@pytest.mark.parametrize(
    ("written", "why"),
    [
        ("nul", "device"),
        ("logs/Aux.c", "device"),
        ("COM1 .txt", "device"),
        ("con::$DATA", "device"),
        (r"\\.\pipe\name", "device"),
        (r"\\?\GLOBALROOT\Device\HarddiskVolume3\work", "device"),
        (r"\\?\Volume{1234}\work", "device"),
        ("/proc/sys/Device/HarddiskVolume3/work", "device"),
        (r"\\server.invalid\share\a", "network share"),
        (r"\\?\UNC\server.invalid\share\a", "network share"),
        (r"\\localhost\shared\a", "network share"),
    ],
)
def test_a_device_or_another_computer_is_never_opened(written, why):
    assert why in refusal(written, PROJECT)
    assert normal(written, PROJECT).startswith(f"C:\\{OUT_OF_REACH}\\")


def test_a_named_stream_has_its_files_rules_and_no_tool_uses_it():
    assert normal("private/k.txt:copy", PROJECT) == KEY
    assert "stream" in refusal("private/k.txt:copy", PROJECT)


def test_a_project_on_a_share_can_be_reached():
    project = r"\\server\share\proj"
    for written in ("a.py", "//server/share/proj/a.py", r"\\?\UNC\server\share\proj\a.py", "../../proj/a.py"):
        assert (normal(written, project), refusal(written, project)) == (rf"{project}\a.py", None)
    assert normal(r"\\other\share\a.py", project, any_share=True) == r"\\other\share\a.py"


@pytest.mark.parametrize(
    ("pattern", "start"),
    [
        ("//c/keys/**", ("C:/", "keys/**")),
        ("//C:/keys/**", ("C:/", "keys/**")),
        ("//cygdrive/c/keys/**", ("C:/", "keys/**")),
        (r"c:\keys\*.pem", ("C:/", "keys/*.pem")),
        (r"\\?\C:\keys\**", ("C:/", "keys/**")),
        (r"\\localhost\c$\keys", ("C:/", "keys")),
        (r"\\?\UNC\server\share\keys", ("//server/share/", "keys")),
        (r"//c/app/\[id\]", ("C:/", r"app/\[id\]")),
        ("/c/main.c", None),
        ("c/main.c", None),
        ("//etc/passwd", None),
    ],
)
def test_where_a_rule_starts(pattern, start):
    assert drive_of_pattern(pattern, PROJECT) == start


@pytest.mark.parametrize("host", ["wsl$", "WSL.localhost"])
def test_a_project_in_wsl_has_its_files_and_rules_under_either_host_name(host):
    project = r"\\wsl$\Ubuntu\home\me\proj"
    for written in ("a.py", "/home/me/proj/a.py", rf"\\{host}\ubuntu\home\me\proj\a.py"):
        assert (normal(written, project), refusal(written, project)) == (rf"{project}\a.py", None)
    for pattern in (f"//{host}/Ubuntu/home/**", rf"\\{host}\Ubuntu\home\**"):
        assert drive_of_pattern(pattern, project) == ("//wsl$/Ubuntu/", "home/**")
    assert drive_of_pattern("//home/me/**", project) is None
    assert "network share" in refusal(rf"\\{host}\Debian\a.py", project)


@pytest.mark.parametrize(
    ("pattern", "meant"),
    [
        (r"copy (1)\@types\{a,b}.ts", ["copy (1)/@types/{a,b}.ts"]),
        (r"keys\\**", ["keys/**"]),
        (r"%UserProfile%\.ssh\**", ["~/.ssh/**"]),
        (r"%APPDATA%\gh", ["C:/Roaming/gh"]),
        ("/c/keys/**", ["/c/keys/**", "//c/keys/**"]),
        (r"app/\[id\]/**", [r"app/\[id\]/**"]),
        (r"\\server\share", [r"\\server\share"]),
    ],
)
def test_a_pattern_may_be_written_as_a_path(pattern, meant, monkeypatch):
    monkeypatch.setenv("APPDATA", r"C:\Roaming")
    assert meant_patterns(pattern) == meant


NAMES = st.lists(st.from_regex(r"[ab][ab. é]{0,3}[abé]", fullmatch=True), min_size=1, max_size=4)
STARTS = ["C:/", "/c/", "/cygdrive/c/", "//?/C:/", "//./c:/", "//localhost/c$/", "//?/UNC/localhost/c$/"]


@SEEDED
@given(NAMES, st.sampled_from(STARTS), st.data())
def test_no_mix_of_spellings_leads_elsewhere(names, start, data):
    def draw(*choices):
        return data.draw(st.sampled_from(choices))

    steps = [draw("", "./", "xx/../") + name + draw("", ".", " ", ". .") for name in names]
    written = start + "".join(step + draw("/", "\\", "//") for step in steps[:-1]) + steps[-1]
    assert normal(written + draw("", "::$DATA", ":more"), PROJECT) == "\\".join(["C:", *names])


PIECES = ["/", "\\", ".", "..", " ", ":", "?", "c", "C:", "nul", "UNC", "c$", "localhost", "tmp", "cygdrive"]


@SEEDED
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_becomes_a_plain_local_path_that_stays_as_it_is(written):
    path = normal(written, PROJECT)
    assert path[1:3] == ":\\" and ":" not in path[2:] and path == ntpath.normpath(path)
    assert normal(path, r"D:\other") == path
    assert OUT_OF_REACH not in path or refusal(written, PROJECT)
