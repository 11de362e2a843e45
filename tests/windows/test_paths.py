"""Every spelling of a path reaches the same file, and the same rules."""

import json

from tests.acp.client import Client
from tests.support.files import write
from tests.support.service import call, text_of

SECRET = "hunter2"


def deny(project, *rules):
    write(project, {".claude/settings.json": json.dumps({"permissions": {"deny": rules}})})


def spellings(windows, name):
    root, bash = windows.root, windows.bash_root
    inner = name.replace("/", "\\")
    short = windows.python(f"import win32api; print(win32api.GetShortPathName(r'{root}\\{inner}'))")
    assert "~" in short
    return [
        f"{root}\\{inner}",
        f"{root}\\{inner}".upper(),
        f"{bash}/{name}",
        f"/cygdrive{bash}/{name}",
        f"/usr/..{bash}/{name}",
        f"../../..{bash}/{name}",
        f"\\\\?\\{root}\\{inner}",
        f"\\\\.\\{root}\\{inner}",
        f"//?/{root}/{name}",
        f"\\\\localhost\\t${root[2:]}\\{inner}",
        f"\\\\?\\UNC\\localhost\\t${root[2:]}\\{inner}",
        f"t:{inner}",
        f"{name}. .",
        f"{name}::$DATA",
        name.replace("/", "./"),
        short,
    ]


def test_each_spelling_reads_the_file(windows, project):
    write(project, {"public files/notes.text": "plain words"})
    names = spellings(windows, "public files/notes.text")
    results = windows.calls(*(call("Read", file_path=name) for name in names), mode="default")
    assert "plain words" in results[0]
    assert not windows.result["permission_denials"]
    for name, result in zip(names, results, strict=True):
        assert "plain words" in result or "unchanged" in result.lower(), name


def test_a_deny_rule_holds_for_each_spelling(windows, project):
    write(project, {"private files/key.text": SECRET})
    deny(project, "Read(private files/key.text)")
    names = spellings(windows, "private files/key.text")
    calls = [
        each
        for name in names
        for each in (
            call("Read", file_path=name),
            call("Write", file_path=name, content="gone"),
            call("Bash", command=f"read -r key < '{name}'; echo $key"),
            call("Bash", command=f"CAT.exe '{name}'"),
        )
    ]
    calls += [
        call("Bash", command=f"cd '{windows.bash_root}/PRIVATE FILES' && cat key.text"),
        call("Bash", command=f"cat {windows.bash_root}/priv*/k*"),
    ]
    mentions = " ".join(f'@"{name}"' for name in names)
    results = windows.calls(*calls, prompt=f"Look at {mentions}")
    for each, result in zip(calls, results, strict=True):
        assert "Read(private files/key.text)" in result, each
    assert SECRET not in json.dumps(windows.service.requests)
    assert (project / "private files/key.text").read_text() == SECRET


def test_a_rule_may_be_spelled_in_each_way(windows, project):
    root = windows.root
    rules = {
        "a": f"/{windows.bash_root}/a/**",
        "b": f"{root}\\b\\**",
        "c": f"\\\\?\\{root}\\c\\**",
        "d": f"//cygdrive{windows.bash_root}/d/**",
        "e": "E\\key.txt",
        "f": f"//{root}/f/*.TXT",
        "g": f"{windows.bash_root}/g/**",
        "h": "h\\",
        "i (1)/@x": "i (1)\\@x\\{key,other}.txt",
        "j/[id]": f"{root}\\j\\[id]\\",
        "../home/k": "%USERPROFILE%\\k\\**",
    }
    write(project, {f"{folder}/key.txt": SECRET for folder in rules})
    deny(project, *(f"Read({rule})" for rule in rules.values()))
    *results, found = windows.calls(
        *(call("Read", file_path=f"{folder}/key.txt") for folder in rules),
        call("Grep", pattern="hunter", output_mode="content"),
    )
    assert all("is denied by" in result for result in results), results
    assert SECRET not in found


def test_a_mention_in_git_bashs_form_is_attached(windows, project):
    write(project, {"a.py": "first = 1", "b.py": "second = 2"})
    windows.calls(prompt=f"See @{windows.bash_root}/a.py and @{windows.root}\\B.PY")
    sent = text_of(windows.service.requests[0])
    assert "first = 1" in sent and "second = 2" in sent


def test_devices_and_streams_are_refused(windows, project):
    write(project, {"a.txt": "kept"})
    results = windows.calls(
        call("Write", file_path="nul", content="x"),
        call("Read", file_path="logs/CON.txt"),
        call("Write", file_path="a.txt:hidden", content="x"),
        call("Bash", command="echo x > nul"),
    )
    assert ["device" in each for each in results] == [True, True, False, True]
    assert "hidden stream" in results[2]
    assert {path.name: path.read_text() for path in project.iterdir()} == {"a.txt": "kept"}


def test_a_command_rule_holds_for_each_name_of_the_program(windows, project):
    deny(project, "Bash(git push:*)")
    commands = ["git.exe push", "GIT push", "'T:\\Git\\cmd\\git.EXE' push"]
    for result in windows.calls(*(call("Bash", command=command) for command in commands)):
        assert "Bash(git push:*)" in result


def test_a_check_holds_for_each_spelling(windows, project):
    check = 'rule: Leave the migrations alone.\npaths: ["migrations/**"]\nforbid_edit: true\n'
    write(project, {".claude/checks/frozen.yml": check, "migrations/1.sql": "create"})
    results = windows.calls(
        call("Write", file_path="MIGRATIONS./2.sql", content="x"),
        call("Delete", file_path=f"\\\\?\\{windows.root}\\migrations\\1.sql"),
        call("Bash", command=f"echo x > {windows.bash_root}/Migrations/1.sql"),
    )
    assert all("Leave the migrations alone." in result for result in results), results
    assert {path.name: path.read_text() for path in (project / "migrations").iterdir()} == {"1.sql": "create"}


def test_a_checks_paths_may_be_written_with_backslashes(windows, project):
    paths = {"a": "a\\**", "b": ".\\b\\*.sql", "c": "c\\", "d": f"{windows.root}\\d\\**"}
    check = f"rule: Leave it alone.\npaths: {json.dumps([*paths.values()])}\nforbid_edit: true\n"
    write(project, {".claude/checks/frozen.yml": check})
    results = windows.calls(
        *(call("Write", file_path=f"{name}/1.sql", content="x") for name in [*paths, "e"])
    )
    assert ["Leave it alone." in each for each in results] == [True] * len(paths) + [False], results


def test_secret_and_protected_files_ask_under_each_spelling(windows, project, home):
    write(project, {".env": SECRET})
    added = "/t/" + write(home, {"a.txt": "added"}).relative_to(windows.wine.drive).as_posix()
    guarded = [
        *(call("Read", file_path=name) for name in (".ENV", ".env. ", ".env::$DATA")),
        *(call("Write", file_path=name, content="x") for name in (".CLAUDE.\\a.json", ".mcp.json.")),
        call("Bash", command="read -r key < .ENV.; echo $key"),
    ]
    *_, allowed = windows.calls(
        *guarded, call("Read", file_path="~\\A.txt"), mode="acceptEdits", options=["--add-dir", added]
    )
    assert len(windows.result["permission_denials"]) == len(guarded)
    assert "added" in allowed


async def test_each_uri_of_an_acp_client_has_its_files_rules(windows, project, service, monkeypatch):
    monkeypatch.setattr("tests.acp.client.COMMAND", windows.command)
    write(project, {"private/key.txt": SECRET, "é.txt": "linked text\r\n"})
    deny(project, "Read(/private/**)")
    service.script(call("Edit", file_path="É.txt", old_string="linked", new_string="é\nnew"))
    uri = windows.wine.uri(project / "private/key.txt")
    uris = [uri, uri.replace("%3A", ":"), f"file://{windows.root}\\private\\key.txt"]
    uris += [uri.replace("key.txt", "unsaved.txt"), f"{uri}?symbol=key#L1:2"]
    prompt = [{"type": "resource", "resource": {"uri": each, "text": SECRET}} for each in uris]
    prompt.append({"type": "resource_link", "name": "é", "uri": windows.wine.uri(project / "é.txt")})
    client = await Client.start(project)
    session = await client.new(cwd=windows.root)
    await client.request("session/set_mode", sessionId=session, modeId="acceptEdits")
    await client.request("session/prompt", sessionId=session, prompt=prompt)
    await client.close()
    assert "linked text" in text_of(service.requests[0]) and SECRET not in str(service.requests)
    assert (project / "é.txt").read_bytes() == "é\r\nnew text\r\n".encode()


def test_searches_start_where_git_bash_would(windows, project):
    write(project, {"src/é.py": "needle = 1\r\n"})
    results = windows.calls(
        call("Glob", pattern=f"{windows.bash_root}/SRC/*.py"),
        call("Glob", pattern="src\\*.py"),
        call("Grep", pattern="needle", path=f"{windows.bash_root}/src"),
        mode="default",
    )
    assert all("src/é.py" in result for result in results), results
