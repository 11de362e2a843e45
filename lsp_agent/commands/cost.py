"""The command that shows where a conversation's money went."""

import asyncio

from lsp_agent.api.events import Output
from lsp_agent.commands.invocation import Invocation, command
from lsp_agent.commands.markdown import code, table
from lsp_agent.context.costs import Costs, Sum, Tally
from lsp_agent.model import prices

_MOST_TURNS = 15
_MOST_ITEMS = 10
_TOKENS = {
    "input": "Input, not cached",
    "cache_write": "Cache writes",
    "cache_read": "Cache reads",
    "output": "Output, with thinking",
    "searches": "Web searches",
}
_PURPOSES = {
    "step": "Steps",
    "subagent": "Subagents",
    "summary": "Summaries",
    "aside": "Side questions",
    "search": "Web searches",
    "hook": "Hooks",
    "failed": "Cancelled or failed",
    "other": "Other",
}
_CAUSES = {
    "lapse": "It expired during a pause",
    "model": "The model or effort changed",
    "rewrite": "Compaction, /drop or /rewind",
    "other": "Not known",
}


@command("", "Show a breakdown of this conversation's cost")
async def cost_command(call: Invocation) -> Output:
    session, rules = call.session, call.session.checkout.settings.current().models
    tally = Tally(session.log, session.cwd, session.model, rules)
    while tally.read_page():
        await asyncio.sleep(0)
    costs = tally.finish()
    if not costs.by_purpose:
        return call.output("Cost: $0. This conversation has sent no request.")
    parts = _report(costs)
    if not prices.is_known(session.model, rules):
        parts.insert(1, f"{code(session.model)} has no known price, so its tokens count as $0.")
    return call.output("\n\n".join(parts))


def _report(costs: Costs) -> list[str]:
    def paid(each: Sum) -> list[str]:
        return [_dollars(each.cost), f"{each.cost / (costs.total or 1):.0%}"]

    requests = sum(each.count for each in costs.by_purpose.values())
    tokens = [
        [_TOKENS[kind], f"{each.tokens:,}", *paid(each)]
        for kind, each in costs.by_token.items()
        if each.tokens or kind != "searches"
    ]
    purposes = [
        [label, each.count, *paid(each)]
        for purpose, label in _PURPOSES.items()
        if (each := costs.by_purpose.get(purpose))
    ]
    turns = [[number, code(turn.label), turn.count, *paid(turn)] for number, turn in _turns(costs)]
    largest = sorted(costs.by_item.items(), key=lambda pair: -pair[1].cost)[:_MOST_ITEMS]
    items = [[number, code(i.label), f"{i.tokens:,}", i.count, *paid(i)] for number, i in largest if i.cost]
    cold = [
        [_CAUSES[cause], each.count, f"{each.tokens:,}", *paid(each)] for cause, each in costs.cold.items()
    ]
    parts = [
        f"**Cost: {_dollars(costs.total)}**, in {requests:,} request{'s' * (requests != 1)}.",
        table(["Kind", "Count", "Cost", "Share"], tokens),
        table(["Purpose", "Requests", "Cost", "Share"], purposes),
        table(["Turn", "Prompt", "Requests", "Cost", "Share"], turns),
    ]
    if items:
        parts.append("The costliest items, estimated. An item is paid for again in each step that sends it.")
        parts.append(table(["Id", "Item", "Tokens", "Steps", "Cost", "Share"], items))
    if not cold:
        return [*parts, "There were no cache misses after the first request."]
    extra = _dollars(sum(each.cost for each in costs.cold.values()))
    return [
        *parts,
        f"Cache misses added {extra} to the cost.",
        table(["Why the cache missed", "Requests", "Tokens", "Cost", "Share"], cold),
    ]


def _turns(costs: Costs) -> list[tuple[int | str, Sum]]:
    """The costliest, in order, and one row for the rest."""
    paid = [(number, turn) for number, turn in enumerate(costs.by_turn) if turn.count]
    paid.sort(key=lambda pair: -pair[1].cost)
    rows: list[tuple[int | str, Sum]] = [*sorted(paid[:_MOST_TURNS], key=lambda pair: pair[0])]
    if rest := [turn for _, turn in paid[_MOST_TURNS:]]:
        rows.append(("", Sum(f"{len(rest)} more", sum(t.cost for t in rest), sum(t.count for t in rest))))
    return rows


def _dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 10 else f"${cost:.4f}"
