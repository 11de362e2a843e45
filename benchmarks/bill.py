"""What a long conversation costs, by the scripted model's count and its model of the prompt cache."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from benchmarks.client import Client
from benchmarks.corpus import Corpus
from benchmarks.rig import ALLOW_ALL, rig, table, verdict
from lsp_agent.model import catalog, prices
from lsp_agent.model.types import CacheTtl, Usage
from lsp_agent.system.json import Json
from tests.support.files import git_init, write
from tests.support.service import call, is_compaction, reply, text_of

PROMPTS = 55
TOTAL_BYTES = 1_400_000
CALLS = {"Read": 110, "Edit": 170, "Write": 20, "Bash": 95}  # With each prompt's last reply, 450 steps.
SUMMARY_BYTES = 6_000
STEP_SECONDS = 10
LINE_NUMBERS = 1.11  # What Read's numbering adds to a file.


@dataclass
class Conversation:
    files: dict[str, str] = field(default_factory=dict)
    turns: list[tuple[str, list[list[object]]]] = field(default_factory=list)
    """Each prompt, and the blocks of each reply to it."""


def generate() -> Conversation:
    """45% file reads, 32% tool arguments, 14% shell output, 8% replies, and under 1% prompts."""
    corpus, conversation = Corpus(8), Conversation()
    largest = "".join(f"total_{n:04} = {n:011}\n" for n in range(2000))  # 2,000 lines, 50 KB.
    sizes = {
        "Read": corpus.sizes(CALLS["Read"] - 1, TOTAL_BYTES * 0.45 / LINE_NUMBERS - len(largest)),
        "Edit": corpus.sizes(CALLS["Edit"], TOTAL_BYTES * 0.22),
        "Write": corpus.sizes(CALLS["Write"], TOTAL_BYTES * 0.08),
        "Bash": corpus.sizes(CALLS["Bash"], TOTAL_BYTES * 0.14),
    }
    tools = [tool for tool, own in sizes.items() for _ in own]
    corpus.shuffle(tools)
    tools.insert(0, tools.pop(tools.index("Read")))
    known: dict[str, str] = {}
    calls = [
        _call(tool, sizes[tool].pop(), n, corpus, conversation.files, known) for n, tool in enumerate(tools)
    ]
    conversation.files["largest.py"] = largest
    calls.insert(len(calls) // 2, call("Read", file_path="largest.py"))

    remarks = corpus.sizes(len(calls), TOTAL_BYTES * 0.03)
    answers = corpus.sizes(PROMPTS, TOTAL_BYTES * 0.05)
    ends = [*sorted(corpus.sample(range(1, len(calls)), PROMPTS - 1)), len(calls)]
    for start, end, size in zip([0, *ends], ends, corpus.sizes(PROMPTS, TOTAL_BYTES * 0.008), strict=False):
        steps: list[list[object]] = [[corpus.prose(remarks.pop()), one] for one in calls[start:end]]
        conversation.turns.append((corpus.prose(size), [*steps, [corpus.prose(answers.pop())]]))
    return conversation


def _call(
    tool: str, size: int, n: int, corpus: Corpus, files: dict[str, str], known: dict[str, str]
) -> object:
    name = f"src/file{n}.py"
    if tool == "Bash":
        files[f"logs/{n}.txt"] = corpus.code(size)
        return call(tool, command=f"cat logs/{n}.txt")
    if tool == "Edit":
        name = corpus.choice(list(known)[-3:])
        old = known[name][: known[name].find("\n", size // 3) + 1] or known[name]
        new = f"# Revision {n}\n{corpus.code(max(40, size - len(old)))}"
        known[name] = known[name].replace(old, new, 1)
        return call(tool, file_path=name, old_string=old, new_string=new)
    known[name] = f"# File {n}\n{corpus.code(size)}"
    if tool == "Write":
        return call(tool, file_path=name, content=known[name])
    files[name] = known[name]
    return call(tool, file_path=name)


def pauses() -> list[float]:
    """Seconds before each prompt. Assumed, not measured: half are under 2.5 minutes, and a few are long."""
    corpus = Corpus(5)
    return [150 * corpus.lognormvariate(0, 1.4) for _ in range(PROMPTS)]


@dataclass(frozen=True)
class Bill:
    dollars: float
    read_share: float
    rewrites: int
    shape: Counter[str]


def run(conversation: Conversation, ttl: CacheTtl, window: int, waits: Sequence[float] = ()) -> Bill:
    with rig() as at:
        git_init(write(at.project, conversation.files))
        at.settings({**ALLOW_ALL, "cacheTtl": ttl, "contextWindow": window})
        service, shape = at.service, Counter[str]()
        service.summary = Corpus(2).prose(SUMMARY_BYTES)

        def step(request: Json) -> object:
            service.advance(STEP_SECONDS)
            if len(replies) < len(script):
                _weigh(request, script[-len(replies) - 1], conversation, shape)
            return reply(*replies.pop(0))

        service.default = step
        with Client(at.project) as client:
            for number, (prompt, script) in enumerate(conversation.turns):
                service.advance(waits[number] if waits else 0)
                replies = list(script)
                shape.update(prompts=len(prompt), replies=sum(len(str(blocks[0])) for blocks in script))
                client.ask(prompt)
        usages = [_usage(usage) for usage in service.usages]
        steps = [u for u, request in zip(usages, service.requests, strict=True) if not is_compaction(request)]
    dollars = sum(prices.cost(catalog.DEFAULT, usage, ttl) for usage in usages)
    share = sum(usage.cache_read for usage in usages) / sum(usage.prompt for usage in usages)
    rewrites = sum(after.prompt < before.prompt for before, after in pairwise(steps))
    return Bill(dollars, share, rewrites, shape)


def _weigh(request: Json, previous: list[object], conversation: Conversation, shape: Counter[str]) -> None:
    """Counts the last call and its result, and checks that it worked and that a read arrived whole."""
    made = previous[-1]
    assert isinstance(made, dict)
    result = [b for m in request["messages"][-3:] for b in m["content"] if b["type"] == "tool_result"][-1]
    text = text_of(result)
    assert not result.get("is_error"), text
    if made["name"] == "Read":
        lines = conversation.files[made["input"]["file_path"]].splitlines()
        assert all(line.strip() in text for line in lines), f"A read was cut: {made}"
    shape[{"Read": "file reads", "Bash": "shell output"}.get(made["name"], "other results")] += len(text)
    shape["tool arguments"] += len(json.dumps(made["input"]).replace("\\n", "\n").replace('\\"', '"'))


def _usage(usage: Json) -> Usage:
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Usage(*(usage[name] for name in names))


def main() -> None:
    conversation, waits = generate(), pauses()
    ours, large = run(conversation, "5m", 200_000), run(conversation, "5m", 460_000)
    total, steps = ours.shape.total(), sum(len(script) for _, script in conversation.turns)
    shares = ", ".join(f"{size / total:.1%} {name}" for name, size in ours.shape.most_common())
    print(f"{PROMPTS} prompts, {steps} steps, {total / 1e6:.2f} MB: {shares}.")
    long, longer = (sum(wait > seconds for wait in waits) for seconds in (300, 3600))
    print(f"Of the pauses, {long} pass 5 minutes and {longer} an hour.\n")
    runs = {
        "no pauses, 5 minutes (headless)": ours,
        "the same, `contextWindow` 460,000": large,
        "no pauses, 1 hour": run(conversation, "1h", 200_000),
        "a person's pauses, 5 minutes": run(conversation, "5m", 200_000, waits),
        "a person's pauses, 1 hour (editors)": run(conversation, "1h", 200_000, waits),
    }
    rows = ([name, f"${b.dollars:.2f}", f"{b.read_share:.1%}", str(b.rewrites)] for name, b in runs.items())
    table(["run, and cache lifetime", "bill", "input read from the cache", "compactions"], *rows)
    ratio = ours.dollars / large.dollars
    table(
        ["", "figure", "aim", ""],
        [
            "input read from the cache",
            f"{ours.read_share:.1%}",
            "at least 95%",
            verdict(ours.read_share >= 0.95),
        ],
        ["bill, against the larger window", f"{ratio:.3f}", "at most 0.75", verdict(ratio <= 0.75)],
    )
