"""`lsp-agent check` takes time in proportion to rules plus files.

Run: python -m benchmarks.lint
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FILES = (10_000, 100_000)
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
    print(f"| files | {' | '.join(f'{rules:,} rules' for rules in RULES)} |\n|---{'|---' * len(RULES)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for files in FILES:
            root, cells = Path(scratch).resolve() / str(files), []
            subprocess.run(["git", "init", "--quiet", root], check=True)
            add_files(root, files)
            for rules in RULES:
                add_rules(root, rules)
                cells.append(f"{statistics.median(seconds(root, scratch) for _ in range(ROUNDS)):.1f} s")
            print(f"| {files:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
