"""Commands about messages: side questions, retries and the queue."""

from lsp_agent.api.events import Offer, Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import plain
from lsp_agent.context.items import first_line
from lsp_agent.session.work import Aside, Retry


@command(
    "QUESTION",
    "Ask a side question, without adding it to the context",
    asks="A side question. It and its answer are not added to the context.",
    is_prompt=True,
)
async def btw_command(call: Invocation) -> Aside:
    if not call.argument:
        raise call.usage()
    return Aside(call.as_prompt())


@command("", "Continue from where the last turn stopped", "idle")
async def retry_command(call: Invocation) -> Retry:
    return Retry()


@command("[drop N | edit N TEXT]", "List, withdraw or edit the queued messages", "always")
async def queue_command(call: Invocation) -> Output:
    session, waiting = call.session, call.session.scheduler.waiting()
    # An offer names its message by id, as a number would soon mean another.
    named = {name: each for at, each in enumerate(waiting, 1) for name in (str(at), f"#{each.id}")}
    match call.argument.split(maxsplit=2):
        case []:
            lines = [f"{at}. {plain(first_line(each.text, 200))}" for at, each in enumerate(waiting, 1)]
            offers = [
                Offer(f"Withdraw “{first_line(each.text, 40)}”", f"/queue drop #{each.id}")
                for each in waiting
            ]
            return call.output("\n".join(lines) or "Nothing is queued.", offers)
        case ["drop", name] if name in named:
            session.withdraw(named[name].id)
            return call.output(f"Withdrawn: {plain(first_line(named[name].text, 200))}")
        case ["edit", name, text] if name in named:
            call.host.edit_queued(session, named[name].id, text)
            return call.output(f"The queued message is now: {plain(first_line(text, 200))}")
    raise call.usage("/queue lists what is still waiting.")
