"""Seeded fuzzing. Real bash is the judge of what an allowed command does."""

import os
import random
import shutil
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lsp_agent.permissions.rules import literal, parse_rule, split_rules
from tests.support.files import write

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
# No piece begins with a slash, so whatever bash writes stays in the project.
PIECES = [
    *[
        " ",
        " ",
        " ",
        "\n",
        "\t",
        ";",
        "&&",
        "|",
        "&",
        "\\",
        "\\\n",
        "'",
        '"',
        "`",
        "$",
        "$(",
        "(",
        ")",
        "{",
        "}",
    ],
    *[
        "#",
        "<",
        ">",
        "2>&1",
        ">&",
        "<<<",
        "<<E\n",
        "<<'E'\n",
        "<<-E\n",
        "\nE\n",
        "<(",
        "$'",
        "${x:-",
        "$x",
        "x=",
        "!",
    ],
    *[
        "[",
        "]",
        "*",
        ",",
        "-",
        "=",
        "0",
        "ok",
        "ok ",
        "echo ",
        "cat ",
        "bad",
        " bad",
        "$(bad)",
        "`bad`",
        "shortcut",
    ],
]
FRAMES = [
    "ok {}",
    "echo {}",
    "cat {}",
    'ok "{}"',
    "ok $(ok {})",
    "ok <<E {}\nE",
    "ok <<'E'\n{}\nE",
    "[ {} ]",
    "{}",
]
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1500"))


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_what_is_allowed_runs_nothing_else_writes_nothing_and_shows_no_denied_file(rules, project, tmp_path):
    judge = rules(allow=["Bash(ok *)"], deny=["Read(private/**)"])
    programs = write(tmp_path / "bin", {"ok": "#!/bin/sh\n", "bad": f"#!/bin/sh\n: > '{project}/ran'\n"})
    for program in programs.iterdir():
        program.chmod(0o755)
    (programs / "cat").symlink_to(shutil.which("cat"))
    before, chance, allowed, wrong = set(project.iterdir()), random.Random(1), 0, []
    for _ in range(ROUNDS):
        command = chance.choice(FRAMES).format("".join(chance.choices(PIECES, k=chance.randint(1, 7))))
        if judge.shell(command).decision != "allow":
            continue
        allowed += 1
        done = subprocess.run(
            [shutil.which("bash"), "-c", command],
            cwd=project,
            env={"PATH": str(programs)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
        )
        made = set(project.iterdir()) - before
        if made or b"CLASSIFIED" in done.stdout or b"command not found" in done.stderr:
            wrong.append(command)
        for path in made:
            path.unlink()
    assert wrong == []
    assert allowed > ROUNDS // 10


@seeded
@given(
    st.text(max_size=30) | st.lists(st.sampled_from([*PIECES, "git ", "cd ", "\0", "~", "/"])).map("".join)
)
def test_a_denied_command_is_denied_whatever_follows_it(rules, text):
    assert (
        rules(deny=["Bash(bad *)", "Read(private/**)"], allow=["Bash"]).shell(f"bad\n{text}").decision
        == "deny"
    )


@seeded
@given(
    st.sampled_from(["Read", "Edit", "Bash", "WebFetch", "mcp__a", "*", ""]),
    st.text("()[]{}*?!#\\/~.,:- a\n\0"),
)
def test_any_rule_is_understood_or_reported(rules, tool, text):
    judge = rules(deny=[f"{tool}({text})", tool + text], allow=[f"{tool}({text})"])
    assert judge.file("Edit", "a").reason and judge.shell("ls a").reason
    assert all(problem.message for problem in judge.policy.problems())


@seeded
@given(st.text("ab ()*\\,:'", min_size=1).map(str.strip).filter(bool), st.text("ab *", min_size=1))
def test_a_literal_rule_matches_its_text_alone_and_survives_a_list(text, more):
    written = f"Bash({literal(text)})"
    assert split_rules(f"Read, {written} Edit") == ["Read", written, "Edit"]
    assert parse_rule(written).matches(text)
    assert not parse_rule(written).matches(text + more)
