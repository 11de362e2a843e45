"""After a reply's edits, the files that use what changed are checked."""

import pytest

from lsp_agent.workspace.protocol import Problem
from tests.support.agent import Driver, Flags, Options, user_settings
from tests.support.files import write
from tests.support.service import call, reply, text_of
from tests.workspace.bench import BufferedWorkspace

LIB = "class Cart:\n    def __init__(self, a): ...\n\n\ndef total(items):\n    return sum(items)\n"
USE = "from lib import total, Cart\n\nold = 1  # wrong\ntotal(\n    1,  # wrong\n)\n"


class Server:
    """Objects to each line that says it is wrong."""

    can_check, can_navigate = True, False

    def __init__(self):
        self.asked = []

    async def problems(self, path, dependent=False):
        self.asked += [path.name] * dependent
        lines = enumerate(path.read_text().split("\n"), 1)
        return None if "slow" in path.name else [Problem(n, "Wrong") for n, line in lines if "wrong" in line]


@pytest.fixture
async def told(project, service):
    write(project, {"lib.py": LIB, "use.py": USE, "notes.md": "total", "other.py": "subtotal = 1  # wrong\n"})
    workspace = BufferedWorkspace(project)
    workspace.languages = server = Server()
    agent = Driver(project, Flags(permission_mode="bypassPermissions"), Options(), workspace)

    async def told(*calls):
        service.script(reply(*calls))
        await agent.say("Go")
        return text_of(service.requests[-1]["messages"][-1]).partition("<note>\n")[2].split("\n</note>")[0]

    told.asked = server.asked
    yield told
    await agent.close()


def edit(old, new, path="lib.py"):
    return call("Edit", file_path=path, old_string=old, new_string=new)


@pytest.mark.parametrize("new", ["def summed(items)", "def total(items, tax)"])
async def test_users_are_checked_once_after_all_the_edits(told, new):
    note = await told(edit("def total(items)", new), edit("sum(items)", "0"))
    assert note == "Errors where other files use total:\nuse.py:5: Wrong" and told.asked == ["use.py"]


async def test_a_change_inside_a_function_or_one_taken_back_checks_no_other_file(told):
    assert await told(edit("sum(items)", "0"), edit("total", "summed"), edit("summed", "total")) == ""


async def test_it_says_which_files_were_checked_and_which_were_not(told, project, home):
    write(project, {"slow.py": USE, "private.py": USE})
    user_settings(home, permissions={"deny": ["Read(private.py)"]})
    assert await told(edit("self, a", "self")) == (
        "No errors where these files use Cart: use.py.\nNot checked, though they may use Cart: slow.py."
    )


async def test_importers_come_first_when_there_are_too_many_to_check(told, project):
    write(project, {f"a{n:02}.py": "total = 1\n" for n in range(11)})
    note = await told(edit("total", "summed"))
    assert "use.py:5" in note and note.endswith("use total: a09.py, a10.py.") and len(told.asked) == 10


@pytest.mark.parametrize(
    "removal", [call("Delete", file_path="lib.py"), call("Move", source="lib.py", destination="new.py")]
)
async def test_the_importers_of_a_file_that_is_gone_are_checked(told, project, removal):
    write(project, {"use.py": "import lib  # wrong\n"})
    assert await told(removal) == "Errors where other files use lib:\nuse.py:1: Wrong"
