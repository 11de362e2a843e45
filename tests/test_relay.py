import json
import subprocess
import sys
from pathlib import Path

from tests.support.files import write

RELAY = [sys.executable, "-m", "benchmarks.relay"]
CHECKOUT = Path(__file__).parent.parent


def test_the_relay_shows_each_request_once_and_takes_replies_from_files(project, tmp_path):
    write(project, {"a.txt": "the answer is 42\n"})
    write(
        tmp_path, {"one": json.dumps([{"name": "Read", "input": {"file_path": "a.txt"}}]), "two": "It is 42."}
    )
    folder = tmp_path / "relay"

    def show(*reply):
        return subprocess.check_output([*RELAY, "next", folder, *reply], cwd=CHECKOUT, text=True, timeout=120)

    with subprocess.Popen([*RELAY, "run", folder, project, "-p", "What is the answer?"], cwd=CHECKOUT) as run:
        try:
            first, second, end = show(), show(tmp_path / "one"), show(tmp_path / "two")
        except BaseException:
            run.kill()
            raise
    assert "What is the answer?" in first and '"name": "Read"' in first
    assert "the answer is 42" in second and "What is the answer?" not in second
    assert "exit code 0" in end and "It is 42." in end
