"""The linter's work grows with rules plus files plus folders, and its indexes change no answer."""

import os
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from lsp_agent.headless import check
from lsp_agent.instructions.globs import Glob, compile_glob
from lsp_agent.instructions.lint import stages, tree
from lsp_agent.instructions.lint.rule_index import RuleIndex
from lsp_agent.instructions.lint.tree import Tree
from lsp_agent.instructions.shelf import Shelf
from lsp_agent.instructions.walk import PathRule
from lsp_agent.system.errors import UserError
from tests.support.files import write

GLOBS = (
    "package{}/**/*.py",
    "**/*.x{}",
    "**/module{}/*.py",
    "**/*gone{}*",
    "src/**/old{}/*.{{py,pyi}}",
    "**/*.py",
)


@pytest.fixture
def work(tmp_path, monkeypatch):
    counts = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **kw: counts.update([name]) or original(*args, **kw))

    for counted in ((Glob, "matches"), (Shelf, "read"), (stages, "statements"), (os.path, "realpath")):
        count(*counted)

    def run(size):
        async def list_files(*_):
            nested = [path.relative_to(root).as_posix() for path in root.glob("package*/*/*.md")]
            return nested + [f"package{n % size}/module{n % 7}/{n}.py" for n in range(size * 100)]

        root = tmp_path / str(size)
        for n in range(size):
            scoped = f"---\npaths: '{GLOBS[n % len(GLOBS)].format(n)}'\n---\nThis is path rule {n}."
            write(root, {f".claude/rules/p{n}.md": scoped, f".claude/rules/a{n}.md": f"This is rule {n}."})
            write(root, {f"package{n}/module{n % 7}/CLAUDE.md": f"This is folder {n}."})
            write(
                root, {f".claude/rules/b{n}.md": f"---\npaths: 'package*/**'\n---\nThis is broad rule {n}."}
            )
            nested = f"---\npaths: 'module{n}/**/*.ts'\n---\nThis is nested rule {n}."
            write(root, {f"package0/.claude/rules/{n}.md": nested, f"package0/module{n}/AGENTS.md": "Hi"})
        monkeypatch.setattr(tree, "list_files", list_files)
        monkeypatch.chdir(root)
        counts.clear()
        assert check.run([], as_json=True) == 1
        return dict(counts)

    return run


def test_four_times_the_rules_files_and_folders_is_four_times_the_work(work):
    small, large = work(12), work(48)
    assert len(small) == 4
    assert {name: large[name] / small[name] for name in small if large[name] > 5 * small[name]} == {}


@pytest.mark.filterwarnings("ignore:Possible nested set")
def test_the_indexes_find_what_trying_everything_finds(tmp_path):
    chance = random.Random(1)
    names = ["a", "ab", "src", "lib.py", "a b", "[id]", "x.c", "!a", "Src"]
    files = {
        "/".join([*chance.choices(names, k=chance.randrange(4)), f"{chance.choice(names)}.ts"])
        for _ in range(200)
    }
    pieces = [
        *names,
        *"///**? ",
        "**/",
        "/**",
        "./",
        ".ts",
        "{a,src}",
        "[a-s]",
        "[!a]",
        "\\[",
        "\\ ",
        "[",
        "]",
    ]
    indexed, matched = Tree(tmp_path, list(files)), 0
    for _ in range(2500):
        try:
            glob = compile_glob("".join(chance.choices(pieces, k=chance.randint(1, 5))))
        except UserError:
            continue
        prefix = chance.choice(["", "", "src/"])
        below = (file.removeprefix(prefix) for file in files if file.startswith(prefix))
        expected = sorted(filter(glob.matches, below))
        assert indexed.matching(glob, tmp_path / prefix) == expected, glob.written
        sheet = SimpleNamespace(scope=SimpleNamespace(globs=[glob]))
        rules = RuleIndex([PathRule(tmp_path / "rule.md", sheet, tmp_path / prefix, None)])
        for file in expected[:3]:
            assert bool(list(rules.matching(tmp_path / prefix / file))) != glob.negated, glob.written
        matched += bool(expected)
    assert matched > 200
