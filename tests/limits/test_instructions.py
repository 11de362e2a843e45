"""Instructions and memory."""

from tests.support.cap import MIB
from tests.support.files import git_init, write
from tests.support.service import call, results_of, text_of
from tests.support.settings import configure


def test_imports_and_rules(capped, project):
    write(
        project,
        {
            "CLAUDE.md": "@large.md @1.md @long.md\n"
            + "".join(f"@gone{n}.md\n" for n in range(5000))
            + "@late.md",
            "large.md": "word " * MIB,
            "long.md": "word " * 100_001 + "\n\n@far.md",
            "late.md": "Late",
            "far.md": "Far",
            **{f"{n}.md": f"@{n + 1}.md" for n in range(1, 7)},
            ".claude/rules/braces.md": f"---\npaths: {'{a,b,c,d,e,f,g,h,i,j}' * 6}\n---\nBraces",
            ".claude/rules/stars.md": f"---\npaths: {'*a' * 40}\n---\nStars",
            ".claude/rules/heavy.md": "word " * MIB,
            ".claude/rules/wide.md": f"---\npaths: {'a' * 1001}\n---\nWide",
            ".claude/rules/front.md": f"---\npaths: [{'a, ' * 50_000}]\n---\nFront",
        },
    )
    loaded, _, skipped = capped("context", "a" * 60).stdout.partition("Not loaded")
    left_out = ("large.md", "heavy.md", "5.md", "braces.md", "stars.md", "wide.md", "front.md")
    assert all(name in skipped for name in left_out)
    assert not any(name in loaded for name in (*left_out, "late.md", "far.md"))
    for limit in ("4 MiB", "first 500 ", "500,000", "64,000", "1,000 patterns", "8 wild", "1,000 char"):
        assert limit in skipped


def test_findings_and_folders(capped, project):
    write(
        project,
        {
            "CLAUDE.md": "".join(f"@docs/gone{n}.md\n" for n in range(5000)),
            "src/CLAUDE.md": "".join(f"See `src/gone{n}.py`.\n" for n in range(60)),
            **{f".claude/commands/{n}.md": "Do it" for n in range(5100)},
        },
    )
    git_init(project)
    found = capped("check").stdout.splitlines()
    assert sum(line.startswith("CLAUDE.md:") for line in found) == 200
    assert sum(line.startswith("src/CLAUDE.md:") for line in found) == 50
    assert any("5,000 entries" in line for line in found)


def test_the_lines_of_the_memory_index_and_large_memories_and_skills(converse, project, home, service):
    configure(home, autoMemoryDirectory=str(home / "memory"))
    write(home, {"memory/MEMORY.md": "".join(f"- fact {n}\n" for n in range(200_000))})
    write(home, {f"memory/topic{n}.md": "Unlisted" for n in range(60)})
    write(
        project,
        {
            ".claude/skills/wordy/SKILL.md": f"---\ndescription: {'q' * 5000}\n---\nDo it",
            ".claude/skills/heavy/SKILL.md": "---\ndescription: Too heavy\n---\n" + "word " * MIB,
            ".claude/skills/front/SKILL.md": f"---\ndescription: Too wide\na: {'a' * 64_000}\n---\nDo it",
        },
    )
    save = {"action": "save", "name": "big", "type": "project"}
    service.script(
        [
            call("Memory", **save, description="Big", body="x" * 50_001),
            call("Memory", **save, description="x" * 301, body="Big"),
        ]
    )
    _, told = converse("Go")
    sent = text_of(service.requests[0])
    assert "fact 199\n" in sent
    assert "fact 200\n" not in sent
    assert "200 lines" in told
    assert sent.count("Unlisted") == 50
    assert "10 more topic files" in sent
    assert "q" * 1536 in sent
    assert "q" * 1537 not in sent
    assert "Too heavy" not in sent
    assert "Too wide" not in sent
    body, description = results_of(service.requests[1])
    assert "50,000" in body
    assert "300" in description
    assert not (home / "memory/big.md").exists()


def test_the_characters_of_the_memory_index(converse, home, service):
    configure(home, autoMemoryDirectory=str(home / "memory"))
    write(home, {"memory/MEMORY.md": "".join(f"- fact {n:03} ".ljust(999, "x") + "\n" for n in range(100))})
    _, told = converse("Go")
    assert text_of(service.requests[0]).count("- fact ") == 25
    assert "25,000 characters" in told
