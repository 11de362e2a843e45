"""Reading one definition, outlines, and what a partial read lets Write do."""

import random

import pytest

from lsp_agent.system.errors import UserError
from lsp_agent.tools import symbols
from lsp_agent.tools.symbols_worker import KINDS
from lsp_agent.workspace.protocol import Place
from tests.support.files import write

# Each file is what comes before, the definition, and what comes after.
CASES = [
    (
        "a.py",
        "Cart.add",
        "def add(): ...\nclass Cart:\n",
        "    # Überall 猫\n    @overload\n    def add(self, a: int): ...\n\n    @x(\n        1)\n"
        "    async def add(self, a):\n        pass\n",
        "\n    def other(self): ...\n",
    ),
    ("a.py", "LIMIT", "a = 1  # of a\n", "LIMIT = [\n    1,\n]\n", "def f():\n    LIMIT = 2\n"),
    (
        "a.ts",
        "parse",
        "// far\n\n",
        "/** Doc. */\nexport function parse(a: string): A;\nexport function parse(a: any) {\n}\n",
        "const b = 1;\n",
    ),
    ("a.ts", "A.go", "class A {\n  x = 1;\n", "  // c\n  @Log()\n  go() {\n  }\n", "}\n"),
    ("a.tsx", "View", "import a from 'a';\n", "// c\nexport const View = () => (\n  <b />\n);\n", "f();\n"),
    ("a.js", "A.prototype.go", "function A() {}\n", "A.prototype.go = function () {\n};\n", "f();\n"),
    (
        "a.go",
        "(*S).Run",
        "package a\nfunc Run() {}\n",
        "// Run it.\nfunc (s *S[T]) Run() {\n}\n",
        "var a = 1\n",
    ),
    ("a.go", "B", "package a\ntype (\n\tA int\n", "\t// c\n\tB struct {\n\t}\n", ")\n"),
    (
        "a.rs",
        "S::go",
        "fn go() {}\nimpl<T> Tr for S<T> {\n",
        "    /// c\n    #[inline]\n    fn go() {\n    }\n",
        "}\n",
    ),
    (
        "A.java",
        "A#go",
        "class A {\n  int x;\n",
        "  /*\n  c\n  */\n  @Override\n  void go() {}\n  void go(int a) {}\n",
        "}\n",
    ),
    ("a.cs", "A.Go", "namespace N.M {\nclass A {\n", "  /// c\n  [Fact]\n  void Go() {\n  }\n", "}\n}\n"),
    ("a.c", "go", "struct s *p;\n", "/* c */\nstatic char *\ngo(void)\n{\n}\n", "int b;\n"),
    ("a.cpp", "A::go", "int b;\n", "template <class T>\nT &A<T>::go() {\n}\n", "int c;\n"),
    ("a.md", "Use v1.2", "# T\n", "## Use v1.2\n```\n# no heading\n```\n### Sub\ntext\n\n", "Next\n----\n"),
    ("a.rb", "A#go", "class A\n", "  # c\n  def go\n  end\n", "end\n"),
    ("a.kt", "A.go", "class A {\n", "  // c\n  fun go() {\n  }\n", "}\n"),
    ("a.swift", "A.go", "struct A {\n", "  func go() {\n  }\n", "}\n"),
    ("a.php", "A::go", "<?php\nclass A {\n", "  function go() {\n  }\n", "}\n"),
    ("a.scala", "A.go", "object A {\n", "  def go() = {\n  }\n", "}\n"),
    ("a.lua", "M.go", "local M = {}\n", "-- c\nfunction M.go()\nend\n", "return M\n"),
    ("a.sh", "go", "a=1\n", "# c\ngo() {\n  :\n}\n", "go\n"),
]
LONG = "".join(f"def f{n}():\n    a = 1\n    return {n}\n" for n in range(1000))


@pytest.mark.parametrize(("name", "symbol", "before", "definition", "after"), CASES)
async def test_a_symbol_is_its_whole_definition(bench, project, name, symbol, before, definition, after):
    write(project, {name: (before + definition + after).replace("\n", "\r\n").encode("utf-8-sig")})
    numbered = enumerate(definition.splitlines(), before.count("\n") + 1)
    expected = "\n".join(f"{number}\t{line}" for number, line in numbered)
    assert await bench.text("Read", file_path=name, symbol=symbol) == expected


def test_every_language_that_is_parsed_has_a_case():
    assert {symbols.language_of(case[0]) for case in CASES} == set(KINDS)


async def test_a_miss_lists_what_there_is(bench, project):
    write(project, {"a.py": "class Cart:\n    def total(self):\n        pass\n", "a.txt": "words\n"})
    with pytest.raises(UserError, match=r"Did you mean Cart.total\? It has:\nCart 1-3\n total 2-3$"):
        await bench.call("Read", file_path="a.py", symbol="totl")
    with pytest.raises(UserError, match="Use Grep"):
        await bench.call("Read", file_path="a.txt", symbol="words")


async def test_a_name_in_several_classes_gives_each_from_the_buffer(bench, project):
    text = "".join(f"class {name}:\n    def go(self): ...\n" + "\n" * 5 for name in "AB")
    bench.buffers[write(project, {"a.py": ""}) / "a.py"] = text
    expected = "2\t    def go(self): ...\n…\n9\t    def go(self): ...\n[Defined: A.go, B.go]"
    assert await bench.text("Read", file_path="a.py", symbol="go") == expected


async def test_only_a_file_that_is_cut_unasked_comes_with_its_outline(bench, project):
    write(project, {"a.py": LONG, "b.py": "".join(LONG.splitlines(True)[:2000])})
    text = await bench.text("Read", file_path="a.py")
    assert "\n[Lines 1 to 2,000 of 3,000." in text and "\nf999 2998-3000" in text
    assert "Outline" not in await bench.text("Read", file_path="a.py", limit=5)
    assert (await bench.text("Read", file_path="b.py")).endswith("\n2000\t    a = 1")
    bench.result_bytes = 4000
    assert len((await bench.text("Read", file_path="a.py")).encode()) <= 4000


async def test_a_class_too_long_to_send_is_cut_and_outlined(bench, project):
    write(project, {"a.py": "class A:\n" + "".join(f"    {line}" for line in LONG.splitlines(True)[:2100])})
    text = await bench.text("Read", file_path="a.py", symbol="A")
    assert "offset=2001" in text and text.endswith("A.f699 2099-2101")
    assert (await bench.text("Read", file_path="a.py", symbol="A", offset=2101)) == "2101\t        return 699"


async def test_a_parser_that_takes_too_long_costs_only_the_outline(bench, project, monkeypatch):
    write(project, {"a.py": LONG, "slow_parser.py": "import time; time.sleep(600)"})
    monkeypatch.setattr(symbols, "_WORKER", project / "slow_parser.py")
    monkeypatch.setattr(symbols, "PARSE_SECONDS", 0.05)
    assert (await bench.text("Read", file_path="a.py")).endswith("offset=2001.]")


async def test_the_editors_servers_answer_where_the_parser_cannot(bench, project):
    class Server:
        can_navigate = True

        async def find(self, what, path, line, name):
            return [Place(path, 3, "M.go(int)", (3, 4)), Place(path, 1, "old plugin")]

    bench.workspace.languages = Server()
    write(project, {"a.erl": "a.\n% c\ngo(A) ->\n  A.\nb.\n"})
    assert await bench.text("Read", file_path="a.erl", symbol="go") == "2\t% c\n3\tgo(A) ->\n4\t  A."


@pytest.mark.parametrize("part", [{}, {"symbol": "f3"}, {"offset": 2}, {"limit": 2999}])
async def test_a_partial_read_does_not_let_write_replace_the_file(bench, project, part):
    write(project, {"a.py": LONG})
    await bench.call("Read", file_path="a.py", **part)
    await bench.edit("a.py", "def f3()", "def g3()")
    await bench.call("Move", source="a.py", destination="b.py")
    with pytest.raises(UserError, match="only part"):
        await bench.call("Write", file_path="b.py", content="")
    await bench.call("Read", file_path="b.py", offset=1500)
    await bench.call("Read", file_path="b.py", limit=1499)
    assert await bench.text("Write", file_path="b.py", content="") == "Edited b.py."


async def test_a_cut_line_is_not_read(bench, project):
    write(project, {"a": "short\n" + "x" * 100_000 + "\n"})
    await bench.call("Read", file_path="a")
    with pytest.raises(UserError, match="offset=2"):
        await bench.call("Write", file_path="a", content="")


@pytest.mark.parametrize("seed", range(5))
async def test_a_line_that_was_never_shown_stays_unread_through_edits(bench, project, seed):
    chance, file = random.Random(seed), project / "a"
    unseen = {f"<{n}>" for n in range(30)}
    file.write_text("".join(f"<{n}>\n" for n in range(30)))
    for step in range(25):
        lines = file.read_text().splitlines()
        if step % 2:
            old = chance.choice(lines)
            await bench.edit("a", old + "\n", chance.choice(["", f"<a{step}>\n", f"<b{step}>\n{old}\n"]))
        else:
            text = await bench.text("Read", file_path="a", offset=chance.randint(1, len(lines)), limit=4)
            unseen = {line for line in unseen if line not in text}
        unread = bench.known.unread[file]
        for number, line in enumerate(file.read_text().splitlines(), 1):
            assert line not in unseen or any(first <= number <= last for first, last in unread)
