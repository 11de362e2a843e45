"""Seeded text with the token density of real code and prose, cut from Python's own standard library."""

import functools
import random
import sysconfig
from pathlib import Path
from pydoc_data.topics import topics


@functools.cache
def _code() -> list[str]:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    lines = (line for path in paths for line in path.read_text("utf-8").splitlines(keepends=True))
    return [line for line in lines if line.isascii() and "\f" not in line and line.endswith("\n")]


@functools.cache
def _prose() -> str:
    return " ".join(word for text in topics.values() for word in text.split() if word.rstrip(".,").isalpha())


class Corpus(random.Random):
    def lines(self, count: int) -> list[str]:
        start = self.randrange(len(_code()) - count)
        return _code()[start : start + count]

    def code(self, size: int) -> str:
        """Whole lines, of about `size` bytes in all."""
        text = "".join(self.lines(size // 10 + 20))
        return text[: text.find("\n", max(0, size - 20)) + 1] or text

    def prose(self, size: int) -> str:
        start = self.randrange(len(_prose()) - size)
        return _prose()[start : start + size]

    def sizes(self, count: int, total: float) -> list[int]:
        """Many small and a few large, adding up to about `total`."""
        weights = [min(self.lognormvariate(0, 0.8), 8) for _ in range(count)]
        return [max(20, round(total * weight / sum(weights))) for weight in weights]

    def tree(self, count: int, size: int) -> dict[str, str]:
        """Files for a project, 25 a folder. Each holds its own number as `marker_N_`."""
        return {module(n): f"marker_{n}_ = True\n{self.code(size)}" for n in range(count)}

    def claude_folder(self) -> dict[str, str]:
        """One that is well used: 10 skills, 5 commands, 5 subagents and 5 path rules."""

        def page(front: str = "") -> str:
            return f"---\ndescription: About {self.prose(120)}\n{front}---\n{self.prose(1_500)}\n"

        files = {f".claude/skills/skill{n}/SKILL.md": page() for n in range(10)}
        for n in range(5):
            files[f".claude/commands/command{n}.md"] = page()
            files[f".claude/agents/agent{n}.md"] = page()
            files[f".claude/rules/rule{n}.md"] = page(f"paths: package{n}/**/*.py\n")
        return files


def module(number: int) -> str:
    return f"package{number // 250}/part{number // 25 % 10}/module{number}.py"
