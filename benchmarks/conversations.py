"""What further conversations cost: the editor's waits while eight stream, and the memory of idle ones."""

from benchmarks.client import Client
from benchmarks.corpus import module
from benchmarks.editor import large_project, latencies, settle
from benchmarks.rig import Rig, mebibytes, table, verdict
from tests.support.service import call

STREAMING = 8
IDLE = 20
READS = 20  # About 30,000 tokens in each window.


def worked_in(at: Rig, client: Client, number: int) -> None:
    """Opens a conversation, and has it read some files and edit one."""
    client.command("new")
    name = module(2000 + number)
    reads = (call("Read", file_path=module(1000 + number * READS + n)) for n in range(READS))
    at.service.script(*reads, call("Edit", file_path=name, old_string="_ = True", new_string="_ = False"))
    client.ask("Read these, and make the change.")


def main() -> None:
    with large_project() as at, Client(at.project) as client:
        uris = [client.open(module(0)), client.open(module(250))]
        for number in range(2):
            worked_in(at, client, number)
        settle(client)
        before = mebibytes(client.process.pid)
        for number in range(IDLE):
            worked_in(at, client, 2 + number)
        settle(client)
        each = (mebibytes(client.process.pid) - before) / IDLE
        conversations = [listed["id"] for listed in client.status["conversations"]]
        for conversation in conversations[:-STREAMING]:
            client.command("close", conversation=conversation)
        client.until(lambda: len(client.status["conversations"]) == STREAMING)
        settle(client)
        waits = {f"{STREAMING} idle": latencies(client, uris)}
        at.service.default, count = "A line of the reply.\n" * 20_000, len(at.service.requests)
        for conversation in conversations[-STREAMING:]:
            client.command("prompt", text="Work.", conversation=conversation)
        at.service.wait_for_requests(count + STREAMING)
        waits[f"{STREAMING} streaming"] = latencies(client, uris)
        assert {listed["state"] for listed in client.status["conversations"]} == {"working"}
    table(
        ["", "figure", "aim: under", ""],
        ["a further idle conversation", f"{each:.1f} MiB", "5 MiB", verdict(each < 5)],
    )
    rows = ([name, *(f"{ms:.1f} ms" for ms in own), verdict(max(own) < 10)] for name, own in waits.items())
    table(["95th percentile", "code actions", "hover", "status after focus", "aim: under 10 ms"], *rows)
