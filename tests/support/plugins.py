"""Claude Code's plugins, as they lie on disk once they are installed."""

import json

from tests.support.files import write
from tests.support.settings import configure

HOOKS, MANIFEST = "hooks/hooks.json", ".claude-plugin/plugin.json"
ON = {"enabledPlugins": {"p@m": True}}
GITHUB = {"source": "github", "repo": "acme/plugins"}


def put(folder, files):
    write(folder, {name: data if isinstance(data, str) else json.dumps(data) for name, data in files.items()})
    for program in folder.glob("bin/*"):
        program.chmod(0o755)
    return folder


def install(home, files, folder=".claude/plugins/cache/m/p/1.0.0", source=GITHUB, **listing):
    """Installs and enables `p@m`. `listing` adds to its entry in the marketplace."""
    plugins, when = home / ".claude/plugins", "2026-01-01T00:00:00.000Z"
    entry = {"name": "p", "source": "./p", "version": "1.0.0", **listing}
    market = {"name": "m", "owner": {"name": "Acme"}, "plugins": [entry]}
    known = {"source": source, "installLocation": str(plugins / "marketplaces/m"), "lastUpdated": when}
    installs = {"p@m": [{"scope": "user", "installPath": str(home / folder), "version": "1.0.0"}]}
    put(
        plugins,
        {
            "marketplaces/m/.claude-plugin/marketplace.json": market,
            "known_marketplaces.json": {"m": known},
            "installed_plugins.json": {"version": 2, "plugins": installs},
        },
    )
    configure(home, **ON)
    return put(home / folder, files)


def defined(body, **front):
    """The text of a skill, a command or a subagent."""
    keys = {"description": "Does it", **{key.replace("_", "-"): value for key, value in front.items()}}
    return "---\n" + "".join(f"{key}: {value}\n" for key, value in keys.items()) + f"---\n{body}\n"
