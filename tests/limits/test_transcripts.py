"""Claude Code's transcripts."""

import os

from tests.support.cap import MIB, sparse
from tests.support.service import text_of
from tests.support.transcripts import Transcript, use


def test_a_long_line_and_a_large_saved_output(capped, project, service):
    made = Transcript(project).user("Before the long line")
    sparse(output := made.saved_output("large.txt", ""), 17 * MIB, b"The whole output")
    details = {"persistedOutputPath": str(output)}
    made.step(use("Bash", command="make"), "<persisted-output>The preview", toolUseResult=details)
    made.line(b'{"type": "user", "uuid": "long", "message": {"content": "')
    os.truncate(made.path, 70 * MIB)
    made.line(b'"}}\n').user("After the long line", parentUuid="long")
    capped("-p", "Go on", "--resume", made.id)
    sent = text_of(service.requests[-1])
    assert all(words in sent for words in ("Before the long line", "The preview", "After the long line"))
