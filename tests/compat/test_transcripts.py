"""Resuming Claude Code's conversations."""

from tests.support.cli import run
from tests.support.files import write
from tests.support.service import call, say, text_of
from tests.support.transcripts import Transcript, use


def test_a_transcript_is_resumed_by_its_id_without_its_rewound_branch(program, project, service):
    service.default = say("Done.", think=False)
    made = Transcript(project).user("Look at both files")
    made.step(use("Read", file_path=str(project / "a.txt")), "1\tapples").assistant("It lists apples.")
    fork = made.leaf
    made.turn("A prompt that was taken back")
    made.leaf = fork
    made.turn("Its replacement")
    assert program.result("Go on", "--resume", made.id)["session_id"] == made.id
    assert program.result("And on", "--resume", made.id)["session_id"] == made.id
    sent = text_of(service.requests[-1])
    assert all(words in sent for words in ("Look at both files", "1\tapples", "Its replacement", "Go on"))
    assert "taken back" not in sent


def test_a_transcript_is_resumed_by_its_title(program, project, service):
    made = Transcript(project).turn("Port the parser").title("parser-port")
    assert program.result("Go on", "--resume", "parser-port")["session_id"] == made.id
    assert "Port the parser" in text_of(service.requests[-1])


def test_lsp_agent_goes_on_with_what_the_program_compacted(program, project, service, home):
    """Under scripts/compat, the transcript is a real one."""
    write(project, {"a.txt": "apples\n", "b.txt": "bananas\n"})
    service.default = service.summary = say("The fruit was listed.", think=False)
    reads = [call("Read", file_path=str(project / name)) for name in ("a.txt", "b.txt")]
    service.script(say("Reading.", think=False))
    conversation = program.result("Never use tabs.")["session_id"]
    for prompt in ("List the fruit", "/compact"):
        assert not program.result(prompt, "--resume", conversation)["is_error"]
    service.script(reads)
    program.result("Read both files", "--resume", conversation)
    theirs = {path: path.read_bytes() for path in home.glob(".claude/projects/*/*.jsonl")}

    done = run(project, "-p", "Go on", "--resume", conversation)
    assert done.returncode == 0, done.stderr
    sent = text_of(service.requests[-1])
    assert all(words in sent for words in ("Never use tabs.", "The fruit was listed.", "apples", "bananas"))
    assert {path: path.read_bytes() for path in theirs} == theirs
    if not program.is_ours:
        assert "Restored 2 messages of yours" in done.stderr
        assert "“Never use tabs”" in done.stderr
