"""Input past the limits in docs/limits.md, in the real command, under a cap on memory and CPU time."""

import gzip
import itertools
import json
import os
import resource
import subprocess

import pytest
from PIL import Image

from tests.extensions.conftest import server_entry, site  # noqa: F401
from tests.support import cli
from tests.support.files import git_init, write
from tests.support.service import call, results_of, text_of
from tests.support.settings import configure, hook

MIB = 1 << 20


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.fixture
def capped(project, service):
    def run(*arguments, input=""):
        command = [*cli.COMMAND, *arguments]
        done = subprocess.run(
            command, cwd=project, input=input, capture_output=True, text=True, preexec_fn=cap
        )
        assert done.returncode in (0, 1), done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def converse(capped):
    """Each prompt's result, and what the user was told on the side."""

    def run(*prompts, mode="bypassPermissions"):
        flags = ["--input-format=stream-json", "--output-format=json", f"--permission-mode={mode}"]
        done = capped("-p", *flags, input="".join(map(cli.user_line, prompts)))
        return [json.loads(line)["result"] for line in done.stdout.splitlines()], done.stderr

    return run


@pytest.fixture
def results(converse, service):
    """The result of each call, made one a reply."""

    def run(*calls, **options):
        service.script(*calls)
        converse("Go", **options)
        steps = [results_of(request) for request in service.requests]
        return [step[0] for step in steps if step]

    return run


def sparse(path, size, start=b""):
    path.write_bytes(start)
    os.truncate(path, size)


def test_prompts_pins_mentions_and_input_lines(converse, project, service):
    write(project, {f"many/f{n}.txt": "x" for n in range(400)})
    write(project, {".claude/commands/huge.md": "word " * 700_000})
    mentions = " ".join(f"@many/f{n}.txt" for n in range(150))
    answers, told = converse(
        " " * MIB + "word " * MIB, "/huge", "/pin " + "word " * MIB, mentions, "@many/", "x" * 11 * MIB
    )
    assert ["too long" in answer for answer in answers[:2]] == [True, True]
    assert "Pins may take" in answers[2]
    assert "first 100" in told
    assert "and more" in text_of(service.requests[-1]["messages"][-1])
    assert "10 MB" in answers[5]


def test_attachments_and_recall(capped, service):
    service.script(call("Recall", query="needle " * 100_000))
    capped("-p", "Look", input=" " * 3 * MIB + "needle " * 900_000)
    assert len(text_of(service.requests[0])) < 200_000
    assert len(results_of(service.requests[1])[0]) < 13_000


def test_files(results, project):
    sparse(project / "huge.log", 2048 * MIB, b"a line of the log\n" * 100_000)
    sparse(project / "huge.png", 33 * MIB)
    Image.new("1", (9000, 9000)).save(project / "vast.png")
    write(project, {"bundle.js": "var a=1;" * MIB, **{f"many/{n}.txt": "needle\n" for n in range(1100)}})
    log, edit, bundle, heavy, vast, globbed, grepped, deleted = results(
        call("Read", file_path="huge.log"),
        call("Edit", file_path="huge.log", old_string="a", new_string="b"),
        call("Read", file_path="bundle.js"),
        call("Read", file_path="huge.png"),
        call("Read", file_path="vast.png"),
        call("Glob", pattern="many/*"),
        call("Grep", pattern="needle", path="many", output_mode="content"),
        call("Delete", file_path="many"),
    )
    assert "the rest is cut" in log
    assert "16 MiB" in edit
    assert "characters of this line cut" in bundle
    assert "32 MiB" in heavy
    assert "64,000,000" in vast
    assert globbed.count(".txt") == grepped.count("needle") == 200
    assert "1,000" in deleted


def test_commands_and_checkpoints(converse, project, service):
    git_init(project)
    sparse(project / "large.bin", 17 * MIB)
    jobs = [call("Bash", command="sleep 300", run_in_background=True)] * 17
    service.script([call("Bash", command="yes"), call("Bash", command="sleep 300", timeout=200), *jobs])
    service.script(call("Bash", command="rm large.bin"))
    (_, rewound), _ = converse("Go", "/rewind 1")
    endless, slow, *started = results_of(service.requests[1])
    assert "Stopped" in endless
    assert len(endless) <= 80_000
    assert "Stopped" in slow
    assert ["Started" in text for text in started] == [True] * 16 + [False]
    assert "large.bin" in rewound


def test_instruction_files(capped, project):
    write(
        project,
        {
            "CLAUDE.md": "@large.md @1.md\n" + "".join(f"@docs/gone{n}.md\n" for n in range(5000)),
            "large.md": "word " * MIB,
            **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 7)},
            ".claude/rules/braces.md": f"---\npaths: {'{a,b,c,d,e,f,g,h,i,j}' * 6}\n---\nBraces",
            ".claude/rules/stars.md": f"---\npaths: {'*a' * 40}\n---\nStars",
            ".claude/rules/front.md": f"---\npaths: [{'a, ' * 50_000}]\n---\nFront",
            **{f".claude/commands/{n}.md": "Do it" for n in range(5100)},
        },
    )
    shown = capped("context", "a" * 60).stdout
    loaded, _, skipped = shown.partition("Not loaded")
    assert all(name in skipped for name in ("large.md", "5.md", "braces.md", "stars.md", "front.md"))
    assert not any(name in loaded for name in ("large.md", "braces.md", "stars.md", "front.md"))
    assert 0 < capped("check", "CLAUDE.md").stdout.count("CLAUDE.md:") <= 201


def test_memory(converse, project, home, service):
    configure(home, autoMemoryDirectory=str(home / "memory"))
    write(home, {"memory/MEMORY.md": "".join(f"- fact {n}\n" for n in range(200_000))})
    service.script(call("Memory", action="save", name="big", description="Big", body="x" * 60_000))
    _, told = converse("Go")
    assert "fact 199\n" in text_of(service.requests[0])
    assert "fact 200\n" not in text_of(service.requests[0])
    assert "200 lines" in told
    assert "50,000" in results_of(service.requests[1])[0]


@pytest.mark.parametrize(
    "text",
    ['{"permissions": {"deny": [' + '"Read(a)",' * 200_000 + "]}}", '{"deny": ' + "[" * 100_000],
    ids=["large", "deep"],
)
def test_settings_files(results, project, text):
    write(project, {".claude/settings.json": text, "a": "x"})
    (read,) = results(call("Read", file_path="a"))
    assert "cannot be read" in read


def test_rules_and_commands_to_judge(results, home, project):
    configure(home, permissions={"allow": ["Bash(echo *)", f"Bash(touch {'*a' * 3000})"]})
    long, many, deep, unruled = results(
        call("Bash", command="echo " + "a" * 140_000),
        call("Bash", command="echo a;" * 300),
        call("Bash", command="echo " + "$(echo " * 2000 + ")" * 2000),
        call("Bash", command="touch " + "a" * 4000),
        mode="default",
    )
    assert all("nobody to ask" in text for text in (long, many, deep, unruled))


def test_hooks(converse, home, service):
    configure(
        home, hooks={"UserPromptSubmit": [hook("yes | head -c 300000000"), hook("sleep 300", timeout=0.2)]}
    )
    _, told = converse("Go")
    assert "timed out" in told
    assert len(text_of(service.requests[0]["messages"])) < 11_000


def test_mcp_servers_and_web_pages(converse, home, service, site):  # noqa: F811
    write(home, {".claude.json": json.dumps({"mcpServers": {"a": server_entry(MANY="2500")}})})
    endless = site.page("/endless", itertools.repeat(b"<p>word " * 10_000))
    packed = site.page("/packed", gzip.compress(bytes(1100 * MIB), 1), "text/plain", Content_Encoding="gzip")
    echo = call("McpCall", name="mcp__a__echo", arguments={"text": "word " * 30_000})
    service.script([echo, call("WebFetch", url=endless), call("WebFetch", url=packed)])
    (_, listed), _ = converse("Go", "/mcp")
    assert all(len(text) <= 80_000 for text in results_of(service.requests[1]))
    assert "is cut at" in results_of(service.requests[1])[1]
    assert "2000" in listed
