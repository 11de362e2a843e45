"""Files named in a prompt."""

import pytest

from lsp_agent.instructions.mentions import Mention, MentionCompleter, resolve_mentions
from tests.support.files import git_init, write

FILES = [
    "src/api/Orders.cs",
    "src/api/util.py",
    "src/web/util.py",
    "my notes.md",
    "12",
    "Makefile",
    "app/[id]/(a).ts",
]


@pytest.fixture(autouse=True)
def _files(project):
    write(project, dict.fromkeys(FILES, "text"))


@pytest.mark.parametrize(
    ("text", "name", "first", "last"),
    [
        ("Explain @src/api/Orders.cs.", "src/api/Orders.cs", None, None),
        ("(@Orders.cs), please", "src/api/Orders.cs", None, None),
        ("Why is #Orders.cs slow?", "src/api/Orders.cs", None, None),
        ("@orders.cs's name", "src/api/Orders.cs", None, None),
        ("@Orders.cs#L5-9", "src/api/Orders.cs", 5, 9),
        ("#Orders.cs#L9-L5,", "src/api/Orders.cs", 5, 9),
        ("@api/util.py#L7", "src/api/util.py", 7, 7),
        ("@my\\ notes.md", "my notes.md", None, None),
        ('@"my notes.md"#L2', "my notes.md", 2, 2),
        ("#Makefile and @Makefile", "Makefile", None, None),
        ("@app/[id]/(a).ts", "app/[id]/(a).ts", None, None),
        ("@Orders.csを直して", "src/api/Orders.cs", None, None),
        ("@api/util.py#L5-9를 설명해", "src/api/util.py", 5, 9),
        ("解释@src\\api\\Orders.cs。谢谢", "src/api/Orders.cs", None, None),
    ],
)
async def test_a_mention_names_a_file_and_its_lines(project, text, name, first, last):
    mentions = await resolve_mentions(text, project, None)
    assert (mentions.found, mentions.notes) == ([Mention(project / name, first, last)], [])


@pytest.mark.parametrize("text", ["@src/api/", "@src/api", "@api/"])
async def test_a_folder_is_a_mention(project, text):
    assert (await resolve_mentions(text, project, None)).found == [
        Mention(project / "src/api", is_folder=True)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "See #12",
        "# Orders.cs",
        "#Gone.cs #src #fff",
        "@maria, @types/node",
        "a@Makefile",
        "`@Makefile`",
        "```\n@12\n```",
    ],
)
async def test_other_text_stays_text(project, text):
    mentions = await resolve_mentions(text, project, None)
    assert (mentions.found, mentions.notes) == ([], [])


async def test_an_ambiguous_or_missing_name_is_told_and_not_guessed(project):
    mentions = await resolve_mentions("@util.py @gone.py", project, project / "src/api/Orders.cs")
    assert mentions.found == []
    assert "src/api/util.py, src/web/util.py" in mentions.notes[0]
    assert "@gone.py" in mentions.notes[1]


async def test_a_relative_path_may_start_at_the_active_file(project):
    mentions = await resolve_mentions("@./util.py", project, project / "src/api/Orders.cs")
    assert mentions.found == [Mention(project / "src/api/util.py")]


async def test_an_ignored_copy_does_not_make_a_name_ambiguous(project):
    git_init(write(project, {".gitignore": "bin/", "bin/Orders.cs": ""}))
    assert (await resolve_mentions("#Orders.cs", project, None)).found == [
        Mention(project / "src/api/Orders.cs")
    ]


async def test_completion_offers_what_then_resolves(project):
    completer = MentionCompleter(project)
    assert await completer.complete("#ord") == ["#src/api/Orders.cs"]
    assert (await completer.complete("@src/"))[:3] == ["@src/", "@src/api/", "@src/web/"]
    for offer in await completer.complete("@"):
        assert len((await resolve_mentions(offer, project, None)).found) == 1, offer
