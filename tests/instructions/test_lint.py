"""What the linter finds, on which line, and what it leaves alone."""

import json
from pathlib import Path

import pytest

from lsp_agent.headless import check
from tests.instructions.conftest import trust
from tests.support.files import git, git_init, write

SOURCES = [
    *["README.md", "package.json", "docs/guide.md", "src/app/page.tsx", "src/lib/cart.ts", "api/orders.py"],
    *[
        "src/components/ui/Button.tsx",
        "tests/test_orders.py",
        "db/migrations/1.sql",
        "legacy/a.py",
        "uv.lock",
    ],
]


@pytest.fixture(autouse=True)
def _sources(project, monkeypatch):
    git_init(write(project, {**dict.fromkeys(SOURCES, "text"), ".gitignore": "reports/\n*.env\n"}))
    monkeypatch.chdir(project)


@pytest.fixture
def findings(capsys):
    def run(*paths):
        code = check.run([Path(path) for path in paths], as_json=True)
        found = json.loads(capsys.readouterr().out)
        assert code == (1 if found else 0)
        return [f"{row['file']}:{row['line']} {row['code']}" for row in found]

    return run


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).with_name("sound").iterdir()), ids=lambda path: path.stem
)
def test_a_sound_file_gets_no_finding(project, findings, sample):
    write(project, {"CLAUDE.md": sample.read_bytes()})
    assert findings() == []


@pytest.mark.parametrize(
    "files",
    [
        {".claude/rules/a.md": "---\npaths:\n- **/*.ts\n- '!gen/**'\n- reports/**\n- '*.env'\n---\nx"},
        {
            ".claude/rules/a.md": "---\nglobs: '*.ts'\nalwaysApply: true\n---\nx",
            ".claude/rules/b.md": "# Plain",
        },
        {"CLAUDE.md": "@AGENTS.md", "AGENTS.md": "Rules"},
        {"CLAUDE.md": "Use tabs in all files.", "AGENTS.md": "Use tabs in all files."},
        {"CLAUDE.md": "Rules", "AGENTS.md": "See CLAUDE.md."},
        {
            "api/CLAUDE.md": "Always run the tests.",
            "src/CLAUDE.md": "Always run the tests. See `lib/cart.ts`.",
        },
        {
            "CLAUDE.md": "# Before you commit\nRun these commands:",
            "api/CLAUDE.md": "# Before you commit\nRun these commands:",
        },
        {"CLAUDE.md": "---\nProse between two rules.\n---\n" + "line\n" * 197},
        {"api/CLAUDE.md": "Charts are in `charts/`.", ".gitignore": "/charts/"},
        {"CLAUDE.local.md": "Mine", ".gitignore": "*.local.md"},
        {".claude/commands/fix.md": "---\nargument-hint: [a] [b]\n---\nFix @$1, @README.md in `x/y.md`"},
        {
            ".claude/skills/a/SKILL.md": "---\ndescription: Use: now\n---\n[x](x.md)",
            ".claude/skills/a/x.md": "@no.md",
        },
        {".claude/rules/a.md": "---\npaths: ['**/*.py', '**/*.pyi', 'src/**/*.jsx', Dockerfile]\n---\nx"},
        {"CLAUDE.md": "@~/.claude/shop.md\n@reports/latest.md"},
        {"CLAUDE.md": "Read `engine/docs/api.md`.", ".gitmodules": '[submodule "e"]\npath = engine\n'},
        {"CLAUDE.md": "Rules", "AGENTS.md": "This is for other tools.\n" * 30 + "CLAUDE.md has the rules."},
        {"CLAUDE.md": "@a.md @b.md", "a.md": "Check each point below.", "b.md": "Check each point below."},
        {
            "CLAUDE.md": "For Claude\n\n" + "\n".join("abcdef"),
            "AGENTS.md": "For Codex\n\n" + "\n".join("abcdef"),
        },
        {"CLAUDE.md": "- Tests\n  - Ask the team first", "api/CLAUDE.md": "- Schema\n  - Ask the team first"},
        {".claude/agents/_conventions.md": "Notes", ".claude/agents/templates/worker.md": "Notes"},
        {".claude/commands/a.md": "Read @.planning/state.md, and @docs/extra.md if it exists."},
        {".claude/commands/a.md": "Follow `docs/architecture.md` and `.github/pull_request_template.md`."},
        {
            ".claude/agents/a.md": "---\ndescription: A\nhooks:\n"
            "  Stop: [{hooks: [{type: agent, prompt: x}]}]\n---\nx"
        },
        {".claude/settings.json": '{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}}'},
        {".claude/settings.json": '{"permissions": {"deny": ["EnterPlanMode", "CronDelete"]}}'},
    ],
)
def test_a_sound_setup_gets_no_finding(project, findings, files):
    write(project, files)
    assert findings() == []


CHAIN = {"CLAUDE.md": "x\n@1.md", **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 5)}, "5.md": "end"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"CLAUDE.md": "<!--\nx\n-->\nSee @docs/gone.md."}, ["CLAUDE.md:4 broken-import"]),
        (
            {"CLAUDE.md": "@docs/guide\n@docs/\n@./x\n@a.json"},
            [f"CLAUDE.md:{n} broken-import" for n in range(1, 5)],
        ),
        ({"CLAUDE.md": "@docs/guide.md", "docs/guide.md": "\n@gone.md"}, ["docs/guide.md:2 broken-import"]),
        ({"CLAUDE.md": "@big.md", "big.md": "x" * 5_000_000}, ["CLAUDE.md:1 broken-import"]),
        ({"CLAUDE.md": "x" * 5_000_000}, ["CLAUDE.md:1 not-loaded"]),
        (CHAIN, ["4.md:1 import-too-deep", "CLAUDE.md:2 import-too-deep"]),
        (
            {"CLAUDE.md": "@a.md", "a.md": "x\n@CLAUDE.md"},
            ["CLAUDE.md:1 import-cycle", "a.md:2 import-cycle"],
        ),
        (
            {"CLAUDE.md": "@.env\n@../o.md", ".env": "", "../o.md": ""},
            [f"CLAUDE.md:{n} unapproved-import" for n in (1, 2)],
        ),
        ({".claude/rules/a.md": "---\nname: a\npaths src\n---\nx"}, [".claude/rules/a.md:3 front-matter"]),
        ({".claude/rules/a.md": "---\npaths: src\n---\n@gone.md"}, [".claude/rules/a.md:4 broken-import"]),
        ({".claude/rules/a.md": "---\nname: a\nglobs: *.ts\n---\nx"}, [".claude/rules/a.md:3 globs-key"]),
        (
            {".claude/rules/a.md": "---\npaths:\n- src\n- 'rust/**'\n---\nx"},
            [".claude/rules/a.md:4 unmatched-glob"],
        ),
        (
            {"api/.claude/rules/a.md": "---\npaths: '*.ts'\n---\nx"},
            ["api/.claude/rules/a.md:2 unmatched-glob"],
        ),
        ({".claude/rules/a.md": f"---\npaths: {'{a,b}' * 20}\n---\nx"}, [".claude/rules/a.md:2 bad-glob"]),
        ({".claude/skills/a/SKILL.md": "---\nname: a\nBody"}, [".claude/skills/a/SKILL.md:1 front-matter"]),
        ({".claude/skills/a/SKILL.md": "See [it](gone.md)"}, [".claude/skills/a/SKILL.md:1 stale-path"]),
        ({".claude/agents/a.md": "You test."}, [".claude/agents/a.md:1 front-matter"]),
        ({"AGENTS.md": "line\n" * 201}, ["AGENTS.md:201 too-long"]),
        (
            {"CLAUDE.md": "Ours", "AGENTS.md": "Theirs"},
            ["AGENTS.md:1 hidden-agents-file", "CLAUDE.md:1 hidden-agents-file"],
        ),
        ({"CLAUDE.local.md": "Mine"}, ["CLAUDE.local.md:1 local-not-ignored"]),
        (
            {"CLAUDE.md": "- **Never** push to\n  main.", "api/CLAUDE.md": "Be brief.\nnever push to main"},
            ["api/CLAUDE.md:2 repeated-rule"],
        ),
        ({".claude/settings.json": '{\n"model": "x"\n"a": 1}'}, [".claude/settings.json:3 settings"]),
    ],
)
def test_a_fault_is_found_on_its_line(project, findings, files, expected):
    write(project, files)
    assert findings() == expected


@pytest.mark.parametrize(
    "line",
    [
        "Totals are in `api/totals.py`.",
        "- `billing/invoice.py`: invoices",
        "- `api/pdf.py` generates invoices for the export endpoints",
        "This repository keeps its totals in `api/totals.py`.",
        "Do not touch `attic/`.",
        "Money is handled in src/money/round.ts.",
        "Run `./scripts/deploy.sh` to ship.",
        "| `src/billing` | invoices |",
        "Read [the guide](docs/style.md).",
        "See `api/old.py:12`. Never create others.",
        "Update any relevant files in `manual/`.",
        "For the commit format, see [the guide](docs/style.md).",
        r"Read [the \[old\] guide](docs/style.md).",
        "Read [`docs/style.md`](docs/style.md).",
        "Les totaux sont dans `api/totals.py`.",
        "合計は `api/totals.py` にあります。",
    ],
)
def test_a_path_that_is_gone_is_found(project, findings, line):
    write(project, {"CLAUDE.md": f"# Shop\n\n{line}\n"})
    assert findings() == ["CLAUDE.md:3 stale-path"]


@pytest.mark.parametrize(
    "text",
    [
        r"Write \[setup\](./setup.md), \[setup](./setup.md) or [setup\](./setup.md).",
        "Link pages by relative paths, for example [Setup](./setup.md).",
        "Links look like this:\n\n> See [Setup](./setup.md).",
        "See [`wiki/rules.md`](https://example.com/wiki/rules.md).",
        "Put the type in `src/lib/myStore.ts`, and the change in `db/migrations/2_add_feature.sql`.",
        "Update the comment/README.md when you change it.",
        "`api/big.py` was 4,000 lines long. Any `shop/` import is refused.",
        "Sibling apps: `backend/` and `admin/`. The separate project `billing/` has invoices.",
        "Cite a spec as `docs/auth/spec.md`.",
        "`api/widgets.py` is a made-up name.",
        "## Examples\n\n### A route\n\nIt goes in `api/widgets.py`.",
        "This is an example file.\n\n- `src/hooks/` - hooks",
        "Proposals are in `docs/candidates/` only while under review.",
        "`docs/candidates/` holds a proposal until it is accepted.",
        "A proposal is in [its folder](docs/candidates/) only while under review.",
        "Items go from `backlog/ready/` through `backlog/active/`.",
        "Each user has `~/.shop/`, with `carts/` in it.",
        "Look for a design file:\n\n- In the docs:\n  - `docs/design.md`",
        "`docs/api.md` is generated.\n\nRead `docs/api.md` first.",
        "`docs/extra.md` が存在する場合は読んでください。",
        "Por ejemplo, las rutas de la tienda van en `api/tienda.py`.",
    ],
)
def test_a_path_that_is_not_said_to_be_here_is_left_alone(project, findings, text):
    write(project, {"CLAUDE.md": f"# Shop\n\n{text}\n"})
    assert findings() == []


def commit(project, files):
    write(project, files)
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Change")


HISTORY = """Run `legacy/a.py`.
Port it to `src/content/agents/`.
The nightly job keeps `api/progress.json`.
Totals are in `src/lib/cart.js`.
Orders are in `api/orderss.py`.
Tests are in `api/test_orders.py`.
"""


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_committed_path_counts_if_it_was_there_has_moved_or_is_misspelled(
    project, findings, encoding, ending
):
    commit(project, {"CLAUDE.md": HISTORY.replace("\n", ending).encode(encoding)})
    git(project, "rm", "-rq", "legacy")
    commit(project, {"api/CLAUDE.md": "Beware of `legacy/a.py`."})
    assert findings() == [f"CLAUDE.md:{line} stale-path" for line in (1, 4, 5, 6)]


def test_a_shallow_clone_gets_no_finding_that_a_full_one_lacks(project, tmp_path, monkeypatch, findings):
    commit(project, {"CLAUDE.md": HISTORY})
    git(tmp_path, "clone", "-q", "--depth=1", project.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert findings() == [f"CLAUDE.md:{line} stale-path" for line in (4, 5, 6)]


def test_in_a_repository_of_one_commit_a_path_counts_if_its_folder_exists(project, findings):
    git(write(project, {"CLAUDE.md": HISTORY}), "add", "-A")
    git(project, "commit", "-q", "--amend", "--no-edit")
    assert findings() == [f"CLAUDE.md:{line} stale-path" for line in (3, 4, 5, 6)]


def test_reading_history_runs_no_program_of_the_project(project, findings):
    commit(project, {"CLAUDE.md": "Run `legacy/a.py`.", ".gitattributes": "*.md diff=x filter=x"})
    (project / "legacy/a.py").unlink()
    for key in ("diff.x.textconv", "filter.x.clean"):
        git(project, "config", key, "echo > ran; cat")
    assert findings() == ["CLAUDE.md:1 stale-path"]
    assert not (project / "ran").exists()


def test_a_folder_repeats_only_the_rules_that_match_it(project, findings):
    rule = "---\npaths: ['src/**', '!src/lib/**']\n---\nAlways run the tests."
    copies = dict.fromkeys(
        ("src/app/CLAUDE.md", "src/lib/CLAUDE.md", "api/CLAUDE.md"), "Always run the tests."
    )
    write(project, {".claude/rules/a.md": rule, "src/CLAUDE.md": "Hi", **copies})
    assert findings() == ["src/app/CLAUDE.md:1 repeated-rule"]


def test_a_doubt_ends_with_its_section_and_its_list(project, findings):
    text = "## Examples\n`api/a1.py`\n## Layout\nLook for:\n- `api/a2.py`\n\nSee `api/a3.py`."
    write(project, {"CLAUDE.md": text})
    assert findings() == ["CLAUDE.md:7 stale-path"]


def test_a_file_with_several_names_is_reported_once_under_its_own(project, findings, capsys):
    write(project, {"CLAUDE.md": "@gone.md", ".agents/skills/a/SKILL.md": "See [it](gone.md)"})
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    (project / ".claude").mkdir()
    (project / ".claude/skills").symlink_to("../.agents/skills")
    assert findings() == [".agents/skills/a/SKILL.md:1 stale-path", "CLAUDE.md:1 broken-import"]
    assert findings("AGENTS.md") == ["AGENTS.md:1 broken-import"]
    check.run([], as_json=False)
    assert capsys.readouterr().err == "2 findings in 2 files.\n"


def test_links_that_loop_or_leave_are_found_without_being_read(project, home, findings):
    write(home, {"private.md": "@secret-name.md"})
    (project / "CLAUDE.md").symlink_to("CLAUDE.md")
    (project / "api/CLAUDE.md").symlink_to(home / "private.md")
    assert findings() == ["CLAUDE.md:1 not-loaded", "api/CLAUDE.md:1 not-loaded"]


def test_a_rule_in_a_trusted_linked_folder_is_sound(project, home, instructions, findings):
    write(home, {"team/py.md": "---\npaths: '*.py'\n---\nRule"})
    (project / ".claude").mkdir()
    (project / ".claude/rules").symlink_to(home / "team")
    assert findings() == [".claude/rules:1 not-loaded"]
    trust(instructions.source, [skip.want for skip in instructions.load().skipped])
    assert findings() == findings(".claude/rules/py.md") == []


def test_the_part_of_the_memory_index_that_will_not_load_is_found(memory, findings):
    write(memory.folder, {"MEMORY.md": "<!-- kept by the agent -->\n- [a](gone.md)\n" + "- note\n" * 204})
    assert [found.partition("MEMORY.md")[2] for found in findings()] == [
        ":2 stale-path",
        ":202 memory-overflow",
    ]


def test_check_prints_file_and_line_with_the_path_tried(project, capsys):
    write(project, {"api/CLAUDE.md": "\n@docs/guide.md"})
    assert check.run([], as_json=False) == 1
    tried = project / "api/docs/guide.md"
    expected = f"api/CLAUDE.md:2: error: This import does not load: {tried} does not exist. [broken-import]\n"
    assert capsys.readouterr().out == expected


def test_check_takes_files_folders_and_other_projects(project, tmp_path, findings, capsys):
    write(project, {"api/CLAUDE.md": "@a.md", "src/CLAUDE.md": "@a.md", ".claude/rules/a.md": "@b.md"})
    write(tmp_path, {"other/CLAUDE.md": "@a.md"})
    assert findings("api") == findings("api/CLAUDE.md", "README.md") == ["api/CLAUDE.md:1 broken-import"]
    assert findings(".claude") == findings(".claude/rules") == [".claude/rules/a.md:1 broken-import"]
    assert findings("../other") == [f"{tmp_path.resolve()}/other/CLAUDE.md:1 broken-import"]
    assert check.run([Path("nowhere")], as_json=False) == 2
    assert "nowhere does not exist" in capsys.readouterr().err
