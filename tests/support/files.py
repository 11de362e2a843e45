"""Projects on disk, in a line."""

import subprocess
from pathlib import Path


def write(root, files):
    """Writes `{"a/b.py": "text" or bytes}` under `root`, byte for byte, and returns `root`."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    # After a large commit, git would go on packing in the background.
    command = ["git", "-c", "gc.auto=0", *identity, *map(str, arguments)]
    return subprocess.run(command, cwd=root, check=True, capture_output=True, text=True).stdout


def git_init(root):
    """Makes `root` a repository on the branch `main`, with everything in it committed."""
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "--allow-empty", "-m", "Start")
    return root
