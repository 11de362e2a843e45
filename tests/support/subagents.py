"""A subagent and a main agent whose requests may come in any order."""

from tests.support.files import write
from tests.support.service import call, text_of

WORKER = "You are the worker."


def worker(folder, front=""):
    write(folder, {".claude/agents/w.md": f"---\nname: w\ndescription: Works\n{front}\n---\n{WORKER}"})


def skill(folder, body, front="", name="s"):
    write(
        folder, {f".claude/skills/{name}/SKILL.md": f"---\ndescription: About {name}\n{front}\n---\n{body}"}
    )


def delegate(**arguments):
    return call("Agent", description="job", prompt="Do the job", subagent_type="w", **arguments)


def is_workers(request):
    return WORKER in text_of(request["system"])


def script_both(service, main, sub):
    """Each gets its own replies in order, and then "Done."."""
    scripts = {False: iter(main), True: iter(sub)}
    service.default = lambda request: next(scripts[is_workers(request)], "Done.")


def requests_of_worker(service):
    return [request for request in service.requests if is_workers(request)]
