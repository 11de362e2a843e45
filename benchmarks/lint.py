"""`lsp-agent check` takes time in proportion to rules plus files plus nested instruction files.

Run: python -m benchmarks.lint
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = ((10_000, 0), (100_000, 0), (100_000, 1_000))  # Files, and nested CLAUDE.md files.
RULES = (20, 200, 2_000)
ROUNDS = 3
# Half of them match nothing, which costs the most.
GLOBS = (
    "package{}/**/*.py",
    "**/*.x{}",
    "**/module{}/*.py",
    "**/*gone{}*",
    "**/*.py",
    "**/old{}/*.{{py,pyi}}",
)


def add_files(root: Path, count: int) -> None:
    for number in range(count):
        folder = root / f"package{number // 250}/src/module{number // 25}"
        if number % 25 == 0:
            folder.mkdir(parents=True)
        (folder / f"file{number}.py").touch()


def add_rules(root: Path, count: int) -> None:
    (root / ".claude/rules").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        glob = GLOBS[number % len(GLOBS)].format(number)
        rule = f"---\npaths: '{glob}'\n---\nRule {number} follows `module0/file0.py`.\n"
        (root / f".claude/rules/{number}.md").write_text(rule)


def add_nested_files(root: Path, count: int) -> None:
    for number in range(count):
        folder = root / f"package{number // 10}/src/module{number}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "CLAUDE.md").write_text(f"Keep module {number} small.\n")


def seconds(root: Path, home: str) -> float:
    environment = {"PATH": os.environ["PATH"], "HOME": home, "USERPROFILE": home}
    start = os.times()
    done = subprocess.run(
        [sys.executable, "-m", "lsp_agent", "check"], cwd=root, env=environment, capture_output=True
    )
    assert b"[unmatched-glob]" in done.stdout, done.stderr
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def main() -> None:
    print(f"| files | nested | {' | '.join(f'{rules:,} rules' for rules in RULES)} |")
    print("|---" * (2 + len(RULES)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for files, nested in SIZES:
            root, cells = Path(scratch).resolve() / f"{files}-{nested}", []
            subprocess.run(["git", "init", "--quiet", root], check=True)
            add_files(root, files)
            add_nested_files(root, nested)
            for rules in RULES:
                add_rules(root, rules)
                cells.append(f"{statistics.median(seconds(root, scratch) for _ in range(ROUNDS)):.1f} s")
            print(f"| {files:,} | {nested:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
