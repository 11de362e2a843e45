"""`docs/protocol.md` and `lsp/messages.py` say the same."""

import dataclasses
import re
import runpy
import tomllib
from pathlib import Path

import lsp_agent.lsp
from lsp_agent.lsp import messages
from lsp_agent.system.json import camel_case

DOC = (Path(__file__).parents[2] / "docs/protocol.md").read_text(encoding="utf-8")


def rows(heading):
    section = DOC.split(f"# {heading}\n")[1].split("\n#")[0]
    return [re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line.startswith("| `")]


def test_the_doc_names_exactly_our_messages():
    assert set(re.findall(r"lspAgent/\w+", DOC)) == set(messages.Method)


def test_no_other_module_spells_a_message():
    sources = Path(lsp_agent.lsp.__file__).parent.rglob("*.py")
    assert [file.name for file in sources if '"lspAgent/' in file.read_text(encoding="utf-8")] == [
        "messages.py"
    ]


def test_the_doc_lists_exactly_the_commands_that_are_not_slash_commands():
    listed = {name for row in rows("Commands") for name in re.findall(r"\.(\w+)`", row[0])}
    assert listed == {*messages.ACTIONS, *messages.ANSWERS, *messages.CONTROLS, *messages.CHAT_COMMANDS}


def test_the_doc_gives_each_event_with_its_fields():
    documented = {
        name: set(re.findall(r"\w+", fields))
        for names, fields, _ in rows("Events")[1:]
        for name in re.findall(r"\w+", names)
    }
    assert documented == {
        name: {camel_case(field.name) for field in dataclasses.fields(kind)}
        for kind, name in messages.EVENT_TYPES.items()
    }


def test_the_server_reports_the_version_of_its_package():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    assert lsp_agent.__version__ == project["project"]["version"]


def test_the_doc_has_the_version_of_the_protocol():
    assert f'{{"protocol": {messages.VERSION}}}' in DOC


def test_the_plugins_types_are_those_of_the_server():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/generate_types.py"))
    for path, text in script["generated"]().items():
        assert path.read_text(encoding="utf-8") == text, "Run scripts/generate_types.py."
