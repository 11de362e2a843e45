"""Attached and mentioned files, however a client spells them."""

import pytest

from lsp_agent.acp.folders import Folder
from lsp_agent.acp.uris import path_in
from tests.acp.client import Refused
from tests.support.checks import create
from tests.support.files import write
from tests.support.sandbox import SECRET
from tests.support.service import text_of
from tests.support.settings import configure


def embedded(uri, text=SECRET):
    return {"type": "resource", "resource": {"uri": uri, "text": text}}


def link(path):
    return {"type": "resource_link", "name": path.name, "uri": path.as_uri()}


@pytest.mark.parametrize(
    "uri",
    [
        "file://{}/c%23/a%20b.txt?symbol=x#L1:2",
        "FILE://LOCALHOST{}/c%23/a%20b.txt",
        "file://this-machine{}/c%23/a%20b.txt",
        "file://{}/c#/a b.txt",
        "file://c%23/a%20b.txt",
        "file://c#/a b.txt",
        "{}/c#/a b.txt#L3",
        "c#/a b.txt",
        "zed:///agent/selection?path={}/c%23/a%20b.txt#L1:1",
    ],
)
def test_each_spelling_names_the_file(project, uri):
    write(project, {"c#/a b.txt": "", "c/other.txt": ""})
    assert path_in(uri.format(project), Folder.at(str(project))) == project / "c#/a b.txt"


@pytest.mark.parametrize("uri", ["", "untitled:1", "https://example.com/?path=a", "file:///a\0", "zed:///x"])
def test_other_uris_name_no_file(project, uri):
    assert path_in(uri, Folder.at(str(project))) is None


async def test_any_name_can_be_linked_and_a_folder_brings_only_its_list(client, service, project, home):
    odd = {'q" @.env "x.txt': "First.", "a#L1": "Second.", "a`b` @.env `c": "Third."}
    write(project, odd | {".env": SECRET, "src/ok.txt": "", "src/k.txt": SECRET})
    configure(home, permissions={"deny": ["Read(src/k.txt)"]})
    await client.new()
    links = [link(project / name) for name in (*odd, "gone.txt")]
    told = await client.say("See", *links, embedded((project / "src").as_uri()), embedded("src/k.txt"))
    sent = text_of(service.requests[-1])
    assert all(each in sent for each in (*odd.values(), "ok.txt")) and SECRET not in sent
    assert "gone.txt was not attached" in told and "src/k.txt was not attached" in told


async def test_a_mention_in_a_command_is_its_argument(connect, service, project):
    zed = await connect(name="zed")
    script = write(project, {"touch ran": "touch ran\n"}) / "touch ran"
    await zed.new()
    await zed.say("!cp ", embedded(script.as_uri(), ""), " copy")
    assert (project / "copy").read_text() == "touch ran\n" and not (project / "ran").exists()

    await zed.choose("mode", "acceptEdits")
    service.script([create("a b.txt", "a\n"), create("c.txt", "c\n")])
    await zed.say("Go")
    await zed.say("/revert ", embedded((project / "a b.txt").as_uri(), "a\n"))
    assert [path.name for path in project.glob("*.txt")] == ["c.txt"]


async def test_context_that_a_client_appends_is_no_part_of_a_command(client, project):
    file = write(project, {"open.txt": "", "junk": ""}) / "open.txt"
    await client.new()
    for context in (link(file), "rm open.txt"):
        with pytest.raises(Refused, match="did not run"):
            await client.prompt("!rm junk ", context)
    assert file.exists()
    assert "plan" in await client.say("/mode plan", link(file))
    assert (await client.choose("effort", "low"))["mode"] == "plan"
