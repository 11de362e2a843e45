"""Finding a file's instructions takes the same time in a small repository and in a large one.

Run: python -m benchmarks.instructions
"""

import os
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from lsp_agent.instructions.loader import Instructions
from lsp_agent.permissions.policy import Policy
from lsp_agent.settings.source import SettingsSource

SIZES = (1_000, 100_000)
FILES_A_FOLDER = 25
ROUNDS = 100


def build(root: Path, size: int) -> list[Path]:
    """A root file with an import, ten path rules, and a CLAUDE.md in every package. Gives a file a folder."""
    (root / ".claude/rules").mkdir(parents=True)
    (root / "CLAUDE.md").write_text("- Run the tests before you finish.\n" * 50 + "\n@style.md\n")
    (root / "style.md").write_text("- Use tabs.\n" * 50)
    for number in range(10):
        rule = f"---\npaths: '**/module{number}/*.{{py,pyi}}'\n---\nKeep it short.\n"
        (root / f".claude/rules/{number}.md").write_text(rule)
    folders = [root / f"package{n // 10}/src/module{n % 10}" for n in range(size // FILES_A_FOLDER)]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder.parent.parent / "CLAUDE.md").write_text("This package is public.\n")
        for number in range(FILES_A_FOLDER):
            (folder / f"{number}.py").touch()
    return [folder / "0.py" for folder in folders]


def fresh(root: Path) -> Instructions:
    source = SettingsSource(root)
    return Instructions(source, Policy(source, lambda: ()).readable)


def milliseconds(instructions: Instructions, paths: Sequence[Path]) -> float:
    start = time.process_time()
    instructions.load(paths)
    return (time.process_time() - start) * 1000


def main() -> None:
    print("| files | first look-up | again | 30 files at once |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"CLAUDE_CONFIG_DIR": scratch, "HOME": scratch, "XDG_DATA_HOME": scratch}
        roots = {size: Path(scratch).resolve() / str(size) for size in SIZES}
        files = {size: build(root, size) for size, root in roots.items()}
        rounds: dict[int, list[tuple[float, ...]]] = {size: [] for size in SIZES}
        # The sizes take turns, so that a busy spell on the machine slows both.
        for _ in range(ROUNDS):
            for size, root in roots.items():
                instructions, one, many = fresh(root), files[size][:1], files[size][:30]
                first, again, _, together = (milliseconds(instructions, p) for p in (one, one, many, many))
                rounds[size].append((first, again, together))
    for size, rows in rounds.items():
        medians = (f"{statistics.median(column):.1f} ms" for column in zip(*rows, strict=True))
        print(f"| {size:,} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main()
