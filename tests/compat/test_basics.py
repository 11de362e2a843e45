"""A prompt, an instruction file and a tool call."""

from tests.support.files import write
from tests.support.service import call, results_of, text_of


def test_a_run_carries_the_instructions_and_calls_a_tool(program, project, service):
    write(project, {"CLAUDE.md": "Indent with tabs.", "a.txt": "apples\n"})
    service.script(call("Read", file_path=str(project / "a.txt")), "It lists apples.")
    assert program.result("What is in a.txt?")["result"] == "It lists apples."
    assert "Indent with tabs." in text_of(service.requests[0])
    assert "apples" in results_of(service.requests[1])[0]
