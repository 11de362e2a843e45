"""Recall returns short excerpts of what the window lacks, the best first."""

import re

import pytest

from tests.support.agent import filler, running_agent
from tests.support.files import write
from tests.support.service import call, results_of

ANSWER = "The retry limit for uploads is 17.\n"


@pytest.fixture
async def agent(project, service):
    async with running_agent(project, permission_mode="bypassPermissions") as driver:
        yield driver


async def read(agent, service, **files):
    write(agent.root, files)
    service.script([call("Read", file_path=name) for name in files])
    await agent.say("Read")


async def recall(agent, service, **arguments):
    service.script(call("Recall", **arguments))
    await agent.say("Look it up")
    return results_of(service.requests[-1])[0]


@pytest.mark.parametrize("query", ["retry limit", "what is the limit on upload retries?", "max upload retry"])
async def test_words_that_stand_together_beat_later_files_that_scatter_them(agent, service, query):
    await read(agent, service, answer=filler("a", 2000) + ANSWER + filler("b", 2000))
    words = ("retry\n", "limit\n", "uploads\n", "max\n")
    await read(agent, service, **{f"noise{n}": filler(n, 400).join(words) for n in range(10)})
    await agent.say("/compact")
    found = await recall(agent, service, query=query)
    assert ANSWER in found.split("[id ")[1]
    assert len(found) < 1500


async def test_what_is_in_the_window_is_named_and_not_repeated(agent, service):
    await read(agent, service, answer=filler("a", 2000) + ANSWER)
    number = agent.item("Read answer")
    for command in (f"/pin #{number}", "/compact"):
        await agent.say(command)
        found = await recall(agent, service, query="retry limit")
        assert "is 17" not in found
        assert f"still in your context: id {number} (Read answer)" in found


async def test_only_the_missing_part_of_a_cut_result_is_searched(agent, service):
    service.script(call("Bash", command="seq 100000 | sed -E 's/^(7|50000|99999)$/needle &/'"))
    await agent.say("Count")
    assert re.findall(r"needle (\d+)", await recall(agent, service, query="needle")) == ["50000"]


async def test_copies_are_shown_once_and_an_excerpt_can_be_extended(agent, service):
    text = filler("a", 2000) + ANSWER + filler("b", 2000)
    await read(agent, service, one=text, two=text)
    await agent.say("/compact")
    found = await recall(agent, service, query="retry limit")
    assert found.count(ANSWER) == 1
    number, offset = re.match(r"\[id (\d+), .*from character (\d+)", found).groups()
    more = await recall(agent, service, id=number, offset=int(offset), length=2000)
    assert more.startswith(found.partition("\n")[2])
    assert 2000 < len(more) < 2100


async def test_an_id_and_a_query_search_that_entry(agent, service):
    await read(agent, service, answer=filler("a", 2000) + ANSWER + filler("b", 2000), other="retry limit: 3")
    number = agent.item("Read answer")
    found = await recall(agent, service, id=number, query="retry limit")
    assert ANSWER in found and "limit: 3" not in found and len(found) < 1000
    after = int(re.search(r"from character (\d+)", found)[1]) + len(found)
    assert "Nothing found" in await recall(agent, service, id=number, query="retry limit", offset=after)
    assert "more matches" in await recall(agent, service, id=number, query="filler")
