"""Settings that are neither about models nor about extensions."""

import pytest

from tests.support.files import git, git_init, write
from tests.support.service import call, results_of, text_of
from tests.support.settings import LOCAL, configure


def sent(service):
    request = service.requests[0]
    return "\n".join([text_of(request), *(tool["description"] for tool in request["tools"])])


def test_language_and_attribution_reach_the_model(program, project, service):
    configure(
        git_init(write(project, {"a": ""})), language="Basque", attribution={"commit": "Made-With: care"}
    )
    program.result("Hello")
    assert "Basque" in sent(service) and "Made-With: care" in sent(service)


@pytest.mark.parametrize("place", ["home", "project"])
@pytest.mark.parametrize(("front", "name"), [("", "pirate"), ("---\nname: Sea Dog\n---\n", "Sea Dog")])
def test_an_output_style_is_found_by_its_name_or_its_file(
    program, project, service, request, place, front, name
):
    write(request.getfixturevalue(place), {".claude/output-styles/pirate.md": f"{front}Talk like a pirate."})
    configure(project, outputStyle=name)
    program.result("Hello")
    assert "Talk like a pirate." in sent(service)


def test_a_built_in_output_style_is_used(program, project, service):
    configure(project, outputStyle="Learning")
    program.result("Hello")
    assert "TODO(human)" in sent(service)


@pytest.mark.parametrize("wanted", [True, False])
def test_the_git_status_can_be_left_out(program, project, service, wanted):
    git(git_init(write(project, {"a": ""})), "commit", "--allow-empty", "-m", "Teach the parrot")
    configure(project, includeGitInstructions=wanted)
    program.result("Hello")
    assert ("Teach the parrot" in sent(service)) == wanted


def test_piped_text_is_never_a_shell_command(program, project, service):
    program.run("--allowedTools", "Bash", input="!touch made")
    assert "!touch made" in text_of(service.requests[0]) and not (project / "made").exists()


def test_the_default_timeout_of_a_command_can_be_set(program, home, service):
    configure(home, env={"BASH_DEFAULT_TIMEOUT_MS": "300"})
    service.script(call("Bash", command="sleep 100 && echo finished"))
    program.result("Wait", "--allowedTools", "Bash")
    assert "finished" not in results_of(service.requests[1])[0]


def test_the_local_allow_rules_of_the_repository_hold_in_a_subfolder(program, project, service):
    git_init(write(project, {"api/a": ""}))
    configure(project, LOCAL, permissions={"allow": ["Bash(touch *)"]})
    service.script(call("Bash", command="touch made"))
    assert not program.result("Go", cwd=project / "api")["permission_denials"]
    assert (project / "api/made").exists()


@pytest.mark.parametrize("wanted", ["1", "0"])
def test_an_added_folders_instructions_load_on_request(program, project, service, monkeypatch, wanted):
    library = write(project.parent / "library", {"CLAUDE.md": "Shelve by author."})
    monkeypatch.setenv("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", wanted)
    program.result("Hello", "--add-dir", str(library))
    assert ("Shelve by author." in sent(service)) == (wanted == "1")
