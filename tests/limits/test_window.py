"""Prompts and the window."""

import re
import subprocess

from tests.support.cap import CAPPED, MIB
from tests.support.files import write
from tests.support.service import call, results_of, text_of
from tests.support.settings import configure


def recall_the_middle(offset):
    """A reply that follows the last note about a cut."""
    return lambda request: call(
        "Recall", id=re.findall(r"Recall\D{0,20}(\d+)", text_of(request["messages"]))[-1], offset=offset
    )


def test_prompts_pins_mentions_and_input_lines(converse, project, service):
    write(project, {f"many/f{n}.txt": "x" for n in range(400)})
    write(project, {".claude/commands/huge.md": "word " * 700_000})
    mentions = " ".join(f"@many/f{n}.txt" for n in range(150))
    answers, told = converse(
        " " * MIB + "word " * MIB, "/huge", "/pin " + "word " * MIB, mentions, "@many/", "x" * 11 * MIB
    )
    assert ["too long" in answer for answer in answers[:2]] == [True, True]
    assert "Pins are limited to" in answers[2]
    assert "first 100" in told
    listed = text_of(service.requests[-1]["messages"][-1])
    assert listed.count(".txt") == 300
    assert "and more" in listed
    assert "10 MiB" in answers[5]


def test_piped_input(capped, service):
    done = capped("-p", "Look", input="x" * 11 * MIB)
    assert "10 MiB" in done.stderr
    assert not service.requests


def test_the_file_of_a_flag(project, service):
    flags = ["-p", "Hi", "--system-prompt-file", "/dev/zero"]
    done = subprocess.run([*CAPPED, *flags], cwd=project, input="", capture_output=True, text=True)
    assert (done.returncode, "2 MiB" in done.stderr, service.requests) == (2, True, [])


def test_attachments(capped, service):
    service.script(recall_the_middle(3 * MIB), call("Recall", query="needle " * 100_000))
    capped("-p", "Look", input=" " * 3 * MIB + "the middle " + "needle " * 900_000)
    assert len(text_of(service.requests[0])) < 200_000
    assert "the middle needle" not in text_of(service.requests[0])
    assert "the middle needle" in results_of(service.requests[1])[0]
    assert len(results_of(service.requests[2])[0]) < 13_000


def test_a_result_in_a_small_window_and_recall_searches(results, home):
    configure(home, contextWindow=60_000)
    needles = "seq 100000 | sed 's/^5.000$/needle &/'"
    cut, middle, _, found, wordy, long = results(
        call("Bash", command="seq 100000"),
        recall_the_middle(288_000),
        call("Bash", command=needles),
        call("Recall", query="needle"),
        call("Recall", query=" ".join(f"absent{n}" for n in range(12)) + " needle"),
        call("Recall", query="z" * 1000 + " needle"),
    )
    assert len(cut) < 40_000
    assert cut.startswith("1\n")
    assert cut.endswith("\n100000")
    assert "\n50000\n" not in cut
    assert "\n50000\n" in middle
    assert found.count("[id ") == 5
    assert "Nothing found" in wordy
    assert "Nothing found" in long


async def test_a_long_conversation_in_an_editor(launch, service, project):
    write(project, {"a.txt": "x"})
    editor = await launch(plugin={})
    service.script([call("Read", file_path="a.txt")] * 520)  # Each logs its result, and what was seen.
    await editor.ask("The first words")
    notice, *replayed = (await editor.request("lspAgent/transcript", {}))["events"]
    assert "/export has all of it" in notice["text"]
    assert 490 < sum(event["type"] == "toolResult" for event in replayed) <= 500
    assert "The first words" not in str(replayed)
    assert len((await editor.request("lspAgent/context", {}))["items"]) == 200
    await editor.command("export", text="all.md")
    await editor.until(lambda: editor.of_type("output"))
    assert "The first words" in (project / "all.md").read_text()


async def test_the_lists_of_slash_commands(launch, service):
    editor = await launch(plugin={})

    async def answer(command):
        before = len(editor.of_type("output"))
        await editor.command("prompt", text=command)
        return (await editor.until(lambda: editor.of_type("output")[before:]))[0]["text"]

    service.script([call("Write", file_path=f"{n}.txt", content="line\n" * 1000) for n in range(52)])
    for _ in range(21):
        await editor.ask("Hello")
    changes, prompts = await answer("/changes"), await answer("/rewind")
    assert "And 2 more files" in changes
    assert len(changes) < 50 * 2200
    assert "20. Hello" in prompts
    assert "21. " not in prompts
    for _ in range(21):
        await answer("/clear")
        await editor.ask("Hello")
    conversations = await answer("/resume")
    assert conversations.count("Hello") == 20
    assert "more" in conversations
