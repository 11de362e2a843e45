"""The tools through the real command, with the real permission rules."""

import json

from PIL import Image

from tests.support.cli import run_json
from tests.support.files import git_init, write
from tests.support.service import call, reply, text_of
from tests.workspace.bench import tree


def test_a_turns_work_is_rewound_by_a_later_run(project, service):
    before = tree(git_init(write(project, {"a.py": "x = 1\r\n", "old.py": "", "gone.py": "y\n"})))
    service.script(
        reply(
            call("Edit", file_path="a.py", old_string="x = 1", new_string="x = 2\nz = 3"),
            call("Write", file_path="new/b.py", content="b\n"),
            call("Move", source="old.py", destination="new/old.py"),
            call("Delete", file_path="gone.py"),
            call("Bash", command="cp a.py twin.py; chmod +x a.py"),
        )
    )
    run_json(project, "Work", "--permission-mode", "bypassPermissions")
    assert sorted(tree(project)) == ["a.py", "new", "new/b.py", "new/old.py", "twin.py"]
    assert (project / "twin.py").read_bytes() == b"x = 2\r\nz = 3\r\n"
    run_json(project, "/rewind 1 code", "--continue")
    assert tree(project) == before


def test_no_search_or_move_gets_round_a_denied_file(project, service):
    settings = json.dumps({"permissions": {"deny": ["Read(data/private/**)"]}})
    files = {"data/private/a": "key=hidden", ".env": "key=hidden", "b": "key=open"}
    write(project, {".claude/settings.json": settings, **files})
    (project / "link").symlink_to("data/private")
    service.script(
        reply(
            call("Move", source="data", destination="moved"),
            call("Grep", pattern="key=", output_mode="content"),
            call("Grep", pattern="key=", output_mode="content", path="link"),
            call("Grep", pattern="key=", output_mode="content", glob=".env"),
        )
    )
    run_json(project, "Look", "--allowedTools", "Move,Edit")
    sent = text_of(service.requests[-1])
    assert "b:1:key=open" in sent and "key=hidden" not in sent
    assert not (project / "moved").exists()


def test_an_ordinary_file_and_an_image_reach_the_model_whole(project, service):
    write(project, {"a": "".join(f"{n:024}\n" for n in range(2000))})
    Image.new("RGB", (8, 8)).save(project / "b.png")
    service.script(reply(call("Read", file_path="a"), call("Read", file_path="b.png")))
    run_json(project, "Read them")
    assert "\n".join(f"{n + 1}\t{n:024}" for n in range(2000)) in text_of(service.requests[-1])
    assert "image/png" in json.dumps(service.requests[-1])
