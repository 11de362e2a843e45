"""The agent in the test's own process, driven as a front end drives it. The SDK and HTTP are real."""

import asyncio
import copy
import json
from contextlib import asynccontextmanager

from lsp_agent.api import events
from lsp_agent.api.options import Options
from lsp_agent.api.requests import Answer, Request
from lsp_agent.host import Host
from lsp_agent.settings.source import Flags
from lsp_agent.workspace.disk import DiskWorkspace
from tests.support.files import write


class Driver:
    """It follows the project's current conversation, and hears all. `of_session` gives one that does not."""

    def __init__(self, root, flags, options, workspace=None):
        self.root = root
        self._arrived = asyncio.Event()
        self._session = None
        self.events = []
        self._followers = {}
        self.host = Host(self._emit, options, flags)
        self.host.open_project(workspace or DiskWorkspace(root))

    def _emit(self, session, event):
        self.events.append(event)
        self._followers.setdefault(session, []).append(event)
        self._arrived.set()

    @property
    def session(self):
        return self._session or self.host.current(self.root)

    def of_session(self, session=None):
        """A driver for that conversation alone. By default, the one that is current now."""
        driver = copy.copy(self)
        driver._session = session or self.session
        driver.events = self._followers.setdefault(driver._session, [])
        return driver

    def new(self):
        return self.of_session(self.host.new(self.session))

    async def close(self):
        self._session = self.session
        await self.host.close()

    def send(self, text, file=None, **fields):
        return self.host.submit(self.session, Request(text, file and self.root / file, **fields))

    async def say(self, text, file=None, **fields):
        """The reply or the command's output. It must succeed, with no question."""
        ended, asked = (
            self.send(text, file, **fields),
            asyncio.ensure_future(self._until(self._questions)),
        )
        await asyncio.wait([ended, asked], return_when=asyncio.FIRST_COMPLETED)
        asked.cancel()
        assert ended.done(), f"Unexpected question: {self.session.questions()}"
        assert ended.result().outcome == "done", ended.result().text
        return ended.result().text

    async def fails(self, text):
        """The error message."""
        end = await self.send(text)
        assert end.outcome == "error", end
        return end.text

    def _questions(self):
        return self.session.questions()

    async def _until(self, condition):
        while not (value := condition()):
            self._arrived.clear()
            await self._arrived.wait()
        return value

    async def question(self):
        return (await self._until(self._questions))[0]

    async def answer(self, choice, **fields):
        question = await self.question()
        assert self.session.answer(question.id, Answer(choice, **fields))
        return question

    async def event(self, kind, condition=lambda event: True):
        return (await self._until(lambda: [event for event in self.of(kind) if condition(event)]))[0]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def notices(self, topic=None):
        return [notice.text for notice in self.of(events.Notice) if topic in (None, notice.topic)]

    def item(self, title):
        """The id of the largest item whose title holds these words."""
        return next(item.id for item in self.session.context().items if title in item.title)

    @property
    def conversation(self):
        return self.session.status().conversation.id


@asynccontextmanager
async def running_agent(root, options=None, **flags):
    driver = Driver(root, Flags(**flags), options or Options())
    try:
        await driver.host.tokenizer_loaded()
        yield driver
    finally:
        await driver.close()


def user_settings(home, **settings):
    write(home, {".claude/settings.json": json.dumps(settings)})


def filler(name, tokens):
    """Distinct lines that the scripted service counts as about so many tokens once read."""
    return "".join(f"{name} holds line {number} of filler\n" for number in range(tokens // 19))


def extends(earlier, later):
    """Whether a request only adds to the end of another. Cache marks do not count."""

    def flat(request):
        blocks = [(m["role"], block) for m in request["messages"] for block in m["content"]]
        parts = [("tool", tool) for tool in request.get("tools", [])] + [
            ("system", b) for b in request["system"]
        ]
        return [(role, {k: v for k, v in b.items() if k != "cache_control"}) for role, b in parts + blocks]

    before = flat(earlier)
    return flat(later)[: len(before)] == before
