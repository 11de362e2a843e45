"""An ACP client around the real process. It checks every message against the protocol's schema."""

import asyncio
import functools
import itertools
import json
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support.cli import COMMAND

TOOLS = Path(__file__).parents[2] / ".tools"
SCHEMA = TOOLS / "acp/node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"
FILES = {"fs": {"readTextFile": True, "writeTextFile": True}}


@functools.cache
def _definitions():
    assert SCHEMA.exists(), "Run `scripts/setup acp`."
    return json.loads(SCHEMA.read_text())["$defs"]


@functools.cache
def _validator(method, is_result):
    """The whole schema takes any message for an extension, so each is checked against its method's type."""
    [name] = [
        name
        for name, definition in _definitions().items()
        if definition.get("x-method") == method and name.endswith("Response") == is_result
    ] or [method]
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": _definitions()})


def validate(message, method):
    """`method` is the message's own, or that of the request that it answers."""
    assert message["jsonrpc"] == "2.0"
    if "error" in message:
        _validator("Error", False).validate(message["error"])
    else:
        _validator(method, "result" in message).validate(message.get("result", message.get("params")))


class Refused(Exception):
    def __init__(self, code, message, data=None):
        super().__init__(message)
        self.code = code


def text(words):
    return {"type": "text", "text": words}


class Client:
    """`answers` are the option ids to pick in turn. For None, the request is left open."""

    def __init__(self, process, project):
        self.process, self.project = process, project
        self.received = []
        self.answers = []
        self.handlers = {"session/request_permission": self._permission}
        self._waiting = {}
        self._ids = itertools.count()
        self._changed = asyncio.Condition()
        self._reading = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, project, name="test", capabilities=None):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *COMMAND, "acp", cwd=project, stdin=pipe, stdout=pipe, limit=1 << 26
        )
        client = cls(process, project)
        client.initialized = await client.request(
            "initialize",
            protocolVersion=1,
            clientCapabilities=capabilities or {},
            clientInfo={"name": name, "version": "1"},
        )
        return client

    async def close(self):
        self.process.stdin.close()
        await self._reading
        assert await self.process.wait() == 0

    def send(self, about, **message):
        message["jsonrpc"] = "2.0"
        validate(message, about)
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    def notify(self, method, **params):
        self.send(method, method=method, params=params)

    async def request(self, method, **params):
        id, answer = next(self._ids), asyncio.get_running_loop().create_future()
        self._waiting[id] = method, answer
        self.send(method, id=id, method=method, params=params)
        await self._unless_ended(answer)
        if "error" in answer.result():
            raise Refused(**answer.result()["error"])
        return answer.result()["result"]

    async def new(self, **params):
        self.opened = await self.request(
            "session/new", **{"cwd": str(self.project), "mcpServers": []} | params
        )
        self.session = self.opened["sessionId"]
        return self.session

    async def load(self, session, method="session/load"):
        self.session = session
        return await self.request(method, sessionId=session, cwd=str(self.project), mcpServers=[])

    async def prompt(self, *blocks, session=None):
        """Returns the stop reason. `self.turn` then has the updates that came before the answer."""
        first, session = len(self.received), session or self.session
        blocks = [text(block) if isinstance(block, str) else block for block in blocks]
        try:
            return (await self.request("session/prompt", sessionId=session, prompt=blocks))["stopReason"]
        finally:
            last = max(at for at, message in enumerate(self.received) if "method" not in message)
            self.turn = self.updates(self.received[first:last], session)

    async def say(self, *blocks, session=None):
        """The text that the agent answers with."""
        assert await self.prompt(*blocks, session=session) == "end_turn"
        return said(self.turn)

    async def choose(self, option, value):
        chosen = await self.request(
            "session/set_config_option", sessionId=self.session, configId=option, value=value
        )
        return {each["id"]: each["currentValue"] for each in chosen["configOptions"]}

    def updates(self, messages=None, session=None):
        return [
            message["params"]["update"]
            for message in (self.received if messages is None else messages)
            if message.get("method") == "session/update" and session in (None, message["params"]["sessionId"])
        ]

    def asked(self, method="session/request_permission"):
        return [message["params"] for message in self.received if message.get("method") == method]

    async def until(self, condition):
        async def wait():
            async with self._changed:
                return await self._changed.wait_for(condition)

        await self._unless_ended(waiting := asyncio.create_task(wait()))
        return waiting.result()

    async def _unless_ended(self, future):
        await asyncio.wait([future, self._reading], return_when=asyncio.FIRST_COMPLETED)
        if not future.done():
            self._reading.result()
            raise AssertionError("The agent has exited.")

    def _permission(self, params):
        assert self.answers, f"Nobody expected this question: {params['toolCall']['title']}"
        if (option := self.answers.pop(0)) is not None:
            assert option in [each["optionId"] for each in params["options"]]
            return {"outcome": {"outcome": "selected", "optionId": option}}
        return None

    async def _read(self):
        while line := await self.process.stdout.readline():
            self.received.append(message := json.loads(line))
            if method := message.get("method"):
                validate(message, method)
                if "id" in message and not self.process.stdin.is_closing():
                    self._answer(message)
            else:
                method, answer = self._waiting.pop(message["id"])
                validate(message, method)
                answer.set_result(message)
            async with self._changed:
                self._changed.notify_all()

    def _answer(self, request):
        method = request["method"]
        try:
            if (result := self.handlers[method](request["params"])) is not None:
                self.send(method, id=request["id"], result=result)
        except Refused as error:
            self.send(method, id=request["id"], error={"code": error.code, "message": str(error)})


def of_kind(updates, kind):
    return [update for update in updates if update["sessionUpdate"] == kind]


def said(updates, kind="agent_message_chunk"):
    return "".join(update["content"]["text"] for update in of_kind(updates, kind))


def rows(updates):
    """Each tool call as it ends up."""
    calls = {}
    for update in updates:
        if update["sessionUpdate"] == "tool_call":
            assert update["toolCallId"] not in calls
            calls[update["toolCallId"]] = dict(update)
        elif update["sessionUpdate"] == "tool_call_update":
            calls[update["toolCallId"]] |= update
    return list(calls.values())


def diffs(call):
    return [(each.get("oldText"), each["newText"]) for each in call["content"] if each["type"] == "diff"]


def words_in(call):
    return "\n".join(each["content"]["text"] for each in call["content"] if each["type"] == "content")
