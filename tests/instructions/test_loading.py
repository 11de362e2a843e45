"""Which instruction files load, when, and in which order."""

import json
import os

import pytest

from lsp_agent.instructions import walk
from lsp_agent.instructions.loader import compact_instructions
from tests.instructions.conftest import instructions_for, trust
from tests.support.files import git, git_init, write


def texts(instructions, *paths, approved=()):
    root = instructions.source.root
    return [file.text for file in instructions.load([root / path for path in paths], approved).files]


def reasons(instructions, *paths):
    root = instructions.source.root
    return {skip.path.name: skip.reason for skip in instructions.load([root / p for p in paths]).skipped}


def test_every_level_loads_in_order(project, home, tmp_path, monkeypatch, instructions):
    monkeypatch.setattr(walk, "managed_folder", lambda: tmp_path / "managed")
    write(tmp_path, {"managed/CLAUDE.md": "managed", "CLAUDE.md": "parent"})
    write(home, {".claude/CLAUDE.md": "user", ".claude/rules/a.md": "user rule"})
    write(instructions.memory.folder, {"MEMORY.md": "memory"})
    write(
        project,
        {
            "CLAUDE.local.md": "local",
            ".claude/rules/b.md": "rule b",
            ".claude/rules/a/z.md": "rule a",
            ".claude/rules/sql.md": "---\npaths: '*.sql'\n---\nsql rule",
            ".claude/CLAUDE.md": "dot",
            "CLAUDE.md": "root",
            "db/CLAUDE.md": "db",
            "db/old/CLAUDE.md": "old",
            "web/CLAUDE.md": "sibling",
        },
    )
    base = ["managed", "user", "user rule", "parent", "root", "dot", "rule a", "rule b", "local", "memory"]
    assert texts(instructions) == base
    assert texts(instructions, "db/old/not/yet/new.sql") == [*base, "db", "old", "sql rule"]


def test_a_file_tells_its_kind_trigger_and_reason(project, instructions):
    write(project, {"db/CLAUDE.md": "@notes.txt", "db/notes.txt": "notes"})
    trigger = project / "db/new.sql"
    assert [(file.kind, file.trigger, file.reason) for file in instructions.load([trigger]).files] == [
        ("folder", trigger, "folder file, for db/"),
        ("folder", trigger, "imported by db/CLAUDE.md"),
    ]


def test_a_folder_brings_its_own_file_and_rules(project, instructions):
    write(project, {"db/CLAUDE.md": "db", ".claude/rules/db.md": "---\npaths: db\n---\nrule"})
    assert texts(instructions, "db") == ["db", "rule"]


def test_a_write_through_a_link_gets_the_instructions_of_where_it_lands(project, instructions):
    write(project, {"db/CLAUDE.md": "db", "db/sql/a.sql": ""})
    (project / "short").symlink_to("db/sql")
    assert texts(instructions, "short/new.sql") == ["db"]


def test_a_path_outside_the_project_brings_nothing(tmp_path, instructions):
    write(tmp_path, {"other/CLAUDE.md": "other"})
    assert texts(instructions, tmp_path / "other/a.py", "../other/a.py", "a\0b", "a/" * 5000) == []


def test_the_user_folder_can_be_moved_and_loads_once(home, tmp_path, monkeypatch):
    write(home, {".claude/CLAUDE.md": "user", "work/a.py": ""})
    assert texts(instructions_for(home / "work")) == ["user"]
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(write(tmp_path / "moved", {"CLAUDE.md": "moved"})))
    assert texts(instructions_for(tmp_path / "project")) == ["moved"]


def test_edits_new_files_and_deletions_are_seen_at_once(project, instructions):
    write(project, {"CLAUDE.md": "one"})
    assert texts(instructions) == ["one"]
    write(project, {"CLAUDE.md": "second", ".claude/rules/new.md": "new"})
    assert texts(instructions) == ["second", "new"]
    (project / "CLAUDE.md").unlink()
    assert texts(instructions) == ["new"]


def test_a_worktree_inside_its_checkout_loads_one_copy(project):
    git_init(write(project, {"CLAUDE.md": "shared", ".claude/rules/a.md": "rule"}))
    git(project, "worktree", "add", "-q", ".claude/worktrees/fix")
    write(project, {"CLAUDE.local.md": "local"})
    assert texts(instructions_for(project / ".claude/worktrees/fix")) == ["local", "shared", "rule"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ["agents"]),
        ({"CLAUDE.md": "claude"}, ["claude"]),
        ({".claude/CLAUDE.md": "claude"}, ["claude"]),
        ({"CLAUDE.md": " \n"}, ["agents"]),
        ({"CLAUDE.local.md": "local"}, ["agents", "local"]),
        ({"CLAUDE.md": "@AGENTS.md"}, ["@AGENTS.md", "agents"]),
        ({"sub/CLAUDE.md": "sub"}, ["agents", "sub"]),
        ({"CLAUDE.md": "claude", "sub/.claude/AGENTS.md": "sub"}, ["claude", "sub"]),
    ],
)
def test_agents_md_is_a_fallback_folder_by_folder(project, instructions, files, expected):
    write(project, {"AGENTS.md": "agents", **files})
    assert texts(instructions, "sub/a.py") == expected
    assert ("AGENTS.md" in reasons(instructions)) == ("agents" not in expected)


def test_block_comments_and_front_matter_are_removed(project, instructions):
    kept = "Keep <!-- inline --> this.\n\n```\n<!-- code -->\n```"
    write(
        project, {"CLAUDE.md": f"---\nowner: me\n---\n<!-- note\n\n@gone.md\n-->\n{kept}\n<!-- a --> rest\n"}
    )
    assert texts(instructions) == [f"{kept}\nrest"]


@pytest.mark.parametrize(
    "text", ["<!-- never closed\n\nUse tabs.", "---\nUse tabs.\n\n---\nMore.", "---\nRule"]
)
def test_text_that_only_looks_like_a_comment_or_front_matter_stays(project, instructions, text):
    write(project, {"CLAUDE.md": text})
    assert texts(instructions) == [text]


def test_excluded_files_are_reported(project, instructions):
    excludes = {"claudeMdExcludes": ["**/{old,older}/CLAUDE.md", f"{project.as_posix()}/.claude/rules/**"]}
    write(project, {".claude/settings.local.json": json.dumps(excludes), "CLAUDE.md": "root"})
    write(project, {"old/CLAUDE.md": "old", ".claude/rules/a.md": "rule"})
    assert texts(instructions, "old/a.py") == ["root"]
    assert all(
        "claudeMdExcludes" in reasons(instructions, "old/a.py")[name] for name in ("CLAUDE.md", "a.md")
    )


TEXT = "---\npaths:\n  - src/**\n---\nThe café’s prices are in € – never in dollars.\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.encode("cp1252"),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "cp1252"],
)
def test_a_file_loads_as_its_text_however_it_was_saved(project, instructions, data):
    write(project, {".claude/rules/a.md": data})
    assert texts(instructions) == []
    assert texts(instructions, "src/a.py") == ["The café’s prices are in € – never in dollars."]


def test_one_cp1252_quote_is_enough_to_go_on(project, instructions):
    write(project, {"CLAUDE.md": b"Use tabs. Don\x92t push."})
    assert texts(instructions) == ["Use tabs. Don’t push."]


def test_compact_instructions_are_the_section_of_that_name(project, instructions):
    text = (
        "# A\n```\n# Compact instructions\n```\n## Compact Instructions\nKeep ids.\n### More\nAll.\n## B\nNo."
    )
    write(project, {"CLAUDE.md": text})
    assert compact_instructions(instructions.load().files) == "Keep ids.\n### More\nAll."


class TestImports:
    def test_they_follow_their_importer_depth_first_and_once(self, project, instructions):
        write(
            project,
            {"CLAUDE.md": "@d/a.md @b.md", "d/a.md": "@c.json @../b.md", "d/c.json": "c", "b.md": "b"},
        )
        assert texts(instructions) == ["@d/a.md @b.md", "@c.json @../b.md", "c", "b"]

    @pytest.mark.parametrize(
        "line",
        [
            "See @my\\ notes.md.",
            "(see @./my\\ notes.md)",
            "- @my\\ notes.md#setup, then go on",
            "> **@my\\ notes.md**",
            "见 @my\\ notes.md。然后",
            "1. Step\n\n    @my\\ notes.md",
            "<important>\n@my\\ notes.md\n</important>",
        ],
    )
    def test_the_name_ends_where_a_reader_would_end_it(self, project, instructions, line):
        write(project, {"CLAUDE.md": line, "my notes.md": "notes"})
        assert texts(instructions)[-1] == "notes"

    @pytest.mark.parametrize(
        "line",
        [
            "`@a.md`",
            "`` x ` @a.md ``",
            "```\n@a.md\n```",
            "~~~\n@a.md",
            "    @a.md",
            "x <!-- @a.md -->",
            "me@a.md",
        ],
    )
    def test_code_comments_and_addresses_are_not_imports(self, project, instructions, line):
        write(project, {"CLAUDE.md": line, "a.md": "imported"})
        assert "imported" not in texts(instructions)

    @pytest.mark.parametrize("in_git", [True, False])
    def test_the_root_files_imports_load_from_a_subfolder(self, project, in_git):
        write(project, {"CLAUDE.md": "@docs/rules.md", "docs/rules.md": "rules", "api/a.py": ""})
        if in_git:
            git_init(project)
        assert texts(instructions_for(project / "api")) == ["@docs/rules.md", "rules"]

    def test_the_fifth_hop_is_reported_unless_a_shorter_way_leads_there(self, project, instructions):
        write(
            project, {"CLAUDE.md": "@1.md", **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 5)}, "5.md": "end"}
        )
        assert "end" not in texts(instructions)
        assert "more than 4" in reasons(instructions)["5.md"]
        write(project, {"CLAUDE.md": "@1.md @4.md"})
        assert "end" in texts(instructions)
        assert reasons(instructions) == {}

    @pytest.mark.parametrize("filler", ["@maria " * 600, "word " * 110_000], ids=["names", "characters"])
    def test_imports_past_the_limits_are_reported(self, project, instructions, filler):
        write(project, {"CLAUDE.md": f"@a.md\n{filler}\n@b.md", "a.md": "a", "b.md": "b"})
        assert texts(instructions)[1:] == ["a"]
        assert "first 500" in reasons(instructions)["CLAUDE.md"]

    def test_a_cycle_is_harmless(self, project, instructions):
        write(project, {"CLAUDE.md": "@a.md", "a.md": "@CLAUDE.md @a.md"})
        assert texts(instructions) == ["@a.md", "@CLAUDE.md @a.md"]

    def test_what_cannot_be_read_is_reported_and_the_rest_loads(self, project, instructions):
        line = f"@big.md @loop.md @pipe.md @logo.png @gone.md @{'x' * 5000}.md @ok.md"
        write(project, {"CLAUDE.md": line, "big.md": "x" * 5_000_000, "ok.md": "ok"})
        write(project, {"logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01"})
        (project / "loop.md").symlink_to("loop.md")
        os.mkfifo(project / "pipe.md")
        assert texts(instructions) == [line, "ok"]
        found = reasons(instructions)
        assert "4 MiB" in found["big.md"]
        assert "no such file" in found["gone.md"]
        assert {"loop.md", "pipe.md", "logo.png"} <= found.keys()


class TestApproval:
    @pytest.mark.parametrize("name", [".env", ".git/config", "notes.md"])
    def test_a_secret_waits_for_a_yes(self, project, instructions, name):
        write(project, {"CLAUDE.md": f"@{name}", ".env": "KEY=1", ".git/config": "KEY=1"})
        (project / "notes.md").symlink_to(".env")
        [skip] = instructions.load().skipped
        assert (texts(instructions), skip.waits_for) == ([f"@{name}"], "approval")
        assert "KEY=1" in texts(instructions, approved={skip.path})

    @pytest.mark.parametrize(
        "way", ["import", "parent", "file link", "folder link", "rules link", "dot link"]
    )
    def test_nothing_outside_the_repository_loads_before_trust(self, project, home, way):
        write(home, {"notes/CLAUDE.md": "private"})
        git_init(project)
        (project / ".claude").mkdir()
        if way == "import":
            write(project, {"CLAUDE.md": "@~/notes/CLAUDE.md"})
        elif way == "parent":
            write(project, {"CLAUDE.local.md": "@../home/notes/CLAUDE.md"})
        elif way == "file link":
            (project / "CLAUDE.md").symlink_to(home / "notes/CLAUDE.md")
        elif way == "dot link":
            (project / ".claude").rmdir()
            (project / ".claude").symlink_to(home / "notes")
        else:
            (project / ("sub" if way == "folder link" else ".claude/rules")).symlink_to(home / "notes")
        instructions = instructions_for(project)
        [skip] = instructions.load([project / "sub/a.py"]).skipped
        assert skip.waits_for == "trust"
        assert "private" not in texts(instructions, "sub/a.py")
        trust(instructions.source, [skip.want])
        assert "private" in texts(instructions_for(project), "sub/a.py")

    def test_trust_in_one_file_is_not_trust_in_another(self, project, home, instructions):
        write(home, {"a.md": "a", "b.md": "private"})
        (project / "CLAUDE.md").symlink_to(home / "a.md")
        trust(instructions.source, [skip.want for skip in instructions.load().skipped])
        (project / "CLAUDE.md").unlink()
        (project / "CLAUDE.md").symlink_to(home / "b.md")
        assert texts(instructions) == []

    def test_a_home_kept_in_git_is_not_the_projects_repository(self, home):
        git_init(write(home, {"private.md": "private", "download/CLAUDE.md": "@~/private.md"}))
        assert texts(instructions_for(home / "download")) == ["@~/private.md"]

    def test_the_users_own_file_imports_from_anywhere(self, home, instructions):
        write(home, {".claude/CLAUDE.md": "@~/notes.md", "notes.md": "notes"})
        assert texts(instructions) == ["@~/notes.md", "notes"]

    def test_a_denied_file_is_not_imported(self, project, instructions):
        write(project, {".claude/settings.json": '{"permissions": {"deny": ["Read(private/**)"]}}'})
        write(project, {"CLAUDE.md": "@private/a.md", "private/a.md": "a", "private/CLAUDE.md": "b"})
        assert texts(instructions, "private/x.py") == ["@private/a.md"]


class TestRules:
    @pytest.mark.parametrize(
        ("front", "inside", "outside"),
        [
            ("paths: **/*.cs", "a/b/C.cs", "a/b.py"),
            ("paths:\n  - **/*.cs", "C.cs", "a.csx"),
            ("paths:\n- **/*.cs # C# only\n- *.fs", "a/C.cs", "only"),
            ("paths: [**/*.cs]", "a/C.cs", "c"),
            ("paths: [\n  '*.{ts,tsx}',\n  \"lib/**\",\n]", "a/b.tsx", "a/b.js"),
            ("paths: {src,lib}/**/*.ts, tests/**", "lib/a/b.ts", "app/b.ts"),
            ("paths: {src,lib}/**/*.ts, tests/**", "tests/a/b.py", "src/b.py"),
            ('paths: "src/**/*.ts, docs/*.md"', "docs/a.md", "a.md"),
            ("paths: /*.ts", "a.ts", "src/a.ts"),
            ("paths: ./src/**", "src/a.ts", "lib/src/a.ts"),
            ("paths: src", "lib/src/a.ts", "srcs/a.ts"),
            ("paths:\n\t- src/**\n\t- !src/gen/**", "src/a.ts", "src/gen/a.ts"),
            ("paths: |\n  *.py\n  *.pyi", "a.pyi", "a.c"),
            ('paths: ["app/\\\\[id\\\\]/**"]', "app/[id]/page.tsx", "app/i/page.tsx"),
            ("paths: '*.[ch]'", "a.h", "a.o"),
            ("description: API: the rules\nPaths:src/**", "src/a", "lib/a"),
            ("  paths:\n    - src/**", "src/a", "lib/a"),
            ("what is this\npaths: src/**", "src/a", "lib/a"),
        ],
    )
    def test_paths_scope_as_meant(self, project, instructions, front, inside, outside):
        write(project, {".claude/rules/a.md": f"---\n{front}\n---\nrule"})
        assert [texts(instructions), texts(instructions, inside), texts(instructions, outside)] == [
            [],
            ["rule"],
            [],
        ]

    @pytest.mark.parametrize(
        "text",
        [
            "---\npaths: src/**\nrule",
            '---\npaths "src/**"\n---\nrule',
            "---\npaths:\nsrc/**\n---\nrule",
            "---\npaths: [\n---\nrule",
            "---\ndescription: API\n  paths: src/**\n---\nrule",
            "---\npaths: " + "{a,b,c,d,e,f,g,h,i,j}" * 6 + "\n---\nrule",
            "---\npaths: '{1..1000000000}'\n---\nrule",
            "---\npaths: " + "*a" * 30 + "b\n---\nrule",
        ],
    )
    def test_a_rule_that_cannot_be_parsed_is_reported_and_never_global(self, project, instructions, text):
        write(project, {".claude/rules/a.md": text})
        assert texts(instructions, "lib/a.py") == []
        assert "a.md" in reasons(instructions)

    def test_thirty_matching_files_bring_one_copy(self, project, instructions):
        write(project, {".claude/rules/py.md": "---\npaths: **/*.py\n---\nrule"})
        assert texts(instructions, *(f"pkg{n}/a.py" for n in range(30))) == ["rule"]

    def test_patterns_start_at_the_folder_that_holds_them_or_at_the_workspace(
        self, project, home, instructions
    ):
        write(project, {"api/.claude/rules/a.md": "---\npaths: /v1/**\n---\nnested"})
        write(home, {".claude/rules/a.md": "---\npaths: /v1/**\n---\nuser"})
        assert [texts(instructions, "api/v1/a.py"), texts(instructions, "v1/a.py")] == [["nested"], ["user"]]

    def test_a_loop_of_linked_folders_is_followed_once(self, project, instructions):
        write(project, {".claude/rules/a.md": "rule"})
        (project / ".claude/rules/again").symlink_to(".")
        assert texts(instructions) == ["rule"]


def test_finding_instructions_lists_no_folder_of_the_repository(project, instructions, monkeypatch):
    write(
        project,
        {"CLAUDE.md": "root", "a/b/CLAUDE.md": "b", ".claude/rules/r.md": "---\npaths: '*.py'\n---\nr"},
    )
    listed = []
    for name in ("listdir", "scandir"):
        original = getattr(os, name)
        monkeypatch.setattr(
            os, name, lambda path, original=original: listed.append(str(path)) or original(path)
        )
    assert texts(instructions, "a/b/c.py") == ["root", "b", "r"]
    assert [path for path in listed if path.startswith(str(project))] == [str(project / ".claude/rules")]
