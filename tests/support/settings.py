"""Settings files, in a line."""

import json

from tests.support.files import write

SHARED = ".claude/settings.json"
LOCAL = ".claude/settings.local.json"


def configure(folder, name=SHARED, **settings):
    """Writes a settings file of a project, or of the user if `folder` is the home folder."""
    return write(folder, {name: json.dumps(settings, indent=2)}) / name


def hook(command, matcher="", **fields):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command, **fields}]}
