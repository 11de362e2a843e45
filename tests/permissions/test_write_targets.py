"""What a command's text says about the files that it writes."""

import pytest

from lsp_agent.permissions.write_targets import WriteTargets
from lsp_agent.workspace.attribution import Evidence
from tests.support.files import write

COMMANDS = {
    Evidence.NAMED: [
        "echo x >> src/a.py",
        "cd src && sed -i s/x/y/ a.py",
        "perl -pi -e 's/x/y/' src/*.py",
        "rm -f src/*.py",
        "cp other src/a.py",
        "ruff check --fix src/a.py",
        "bash -c 'echo x > src/a.py'",
        "for f in src/a.py; do touch $f; done",
        "sh writes.sh",
        "git checkout -- src/a.py",
    ],
    Evidence.FOLDER: ["rm -r src", "black src", "rm -r ./*"],
    Evidence.FORMATS: ["ruff format .", "cargo fmt", "npm run format", "npx eslint --fix", "make; make fmt"],
    Evidence.MENTIONED: [
        "python -c \"open('src/a.py', 'w')\"",
        "python - <<EOF\nopen('src/a.py', 'w')\nEOF",
        "python writes.py",
        "python -m compileall src",
        "ruff format --check src",
    ],
    Evidence.POSSIBLE: [
        "make",
        "black --check .",
        "rm -r .",
        "python src/a.py",
        "pytest --snapshot-update",
        "git stash",
        "python -c 'import build'",
        "python -c 'from os import remove as drop; drop(name)'",
        'python -c "$CODE"',
        "echo x > $OUT",
        "find . -delete",
        "pytest; ./missing.sh",
    ],
    Evidence.UNLIKELY: [
        "pytest src/a.py",
        "timeout 600 .venv/bin/python -m pytest -q src 2>&1 | tail -5",
        "uv run ruff check src",
        "npm run test > test.log",
        "cargo test",
        "python waits.py src/a.py",
        "python3 -c 'import time; time.sleep(60)'",
        "git status --short && git diff src/a.py && pytest",
    ],
    Evidence.NONE: [
        "sleep 60",
        "rm *.py",
        "while [ ! -f go ]; do sleep 0.1; done; echo done > other",
        "cat src/a.py > other",
        "mkdir -p src && cp src/a.py other",
        "./waits.sh",
    ],
}


@pytest.mark.parametrize(("command", "evidence"), [(c, e) for e, some in COMMANDS.items() for c in some])
def test_the_evidence_that_a_command_wrote_a_file(project, command, evidence):
    scripts = {
        "writes.py": "\ufeffPath('src/a.py').write_text('x')\r\n",
        "waits.py": "import os, time\nwhile not os.path.exists('go'):\n    time.sleep(1)\n",
        "writes.sh": "cd src\necho x > a.py\n",
        "waits.sh": "#!/bin/sh\nuntil test -f go; do sleep 1; done\n",
    }
    write(project, {"src/a.py": "", **scripts})
    assert WriteTargets(command, project).evidence(project / "src/a.py") == evidence
