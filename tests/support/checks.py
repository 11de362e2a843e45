"""Check files, and turns in which the scripted model meets them."""

import yaml

from tests.support.files import write
from tests.support.service import call, results_of

NO_PRINT = {"rule": "Never print.", "paths": ["**/*.py"], "forbid_code": {"pattern": "print($$$)"}}
JSDOC = {
    "rule": "Every function you write needs a JSDoc comment",
    "paths": ["**/*.ts"],
    "forbid_code": {
        "kind": "function_declaration",
        "not": {
            "any": [
                {"follows": {"kind": "comment", "regex": r"^/\*\*"}},
                {"inside": {"kind": "export_statement", "follows": {"kind": "comment", "regex": r"^/\*\*"}}},
            ]
        },
    },
}


def frozen(*paths):
    return {"rule": "Leave those alone.", "paths": list(paths), "forbid_edit": True}


def required(command, *paths):
    return {"rule": "The tests must pass.", "paths": list(paths), "require_success": command}


def write_checks(root, **checks):
    write(root, {f".claude/checks/{name}.yml": yaml.safe_dump(keys) for name, keys in checks.items()})


def edit(path, old, new):
    return call("Edit", file_path=path, old_string=old, new_string=new)


def create(path, content):
    return call("Write", file_path=path, content=content)


def by_script(project, text):
    """A call of a script that lies where git does not look."""
    write(project, {".git/script.sh": text})
    return call("Bash", command="sh .git/script.sh")


async def turn(agent, service, *replies):
    """The turn's end, and what the model was told of each call."""
    first = len(service.requests)
    service.script(*replies)
    end = await agent.send("Go")
    assert end.outcome == "done", end.text
    return end, [result for request in service.requests[first + 1 :] for result in results_of(request)]
