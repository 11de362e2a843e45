"""What people paste into a prompt. Each is about `size` characters long, and differs with the seed."""

import argparse
import json
import random
from pathlib import Path

WORDS = [
    "worker",
    "cache",
    "request",
    "socket",
    "timeout",
    "retry",
    "upstream",
    "queue",
    "order",
    "payment",
    "session",
    "token",
    "index",
]


def _lines(line):
    def paste(seed, size):
        rng, lines = random.Random(seed), []
        while size > 0:
            lines.append(line(rng, len(lines)))
            size -= len(lines[-1]) + 1
        return "\n".join(lines)

    return paste


def _words(rng, count):
    return " ".join(rng.choices(WORDS, k=count))


def source(seed, size):
    text = Path(argparse.__file__).read_text("utf-8")
    start = text.index("\n    def ", random.Random(seed).randrange(len(text) // 2))
    return text[start + 1 : text.index("\n", start + size)]


def diff(seed, size):
    rng = random.Random(seed)
    body = "\n".join(rng.choice("+- ") + line for line in source(seed, size).split("\n"))
    return f"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,40 +1,42 @@\n{body}"


def _records(seed, size):
    rng = random.Random(seed)
    return [{"id": rng.randrange(10**6), "note": _words(rng, 4), "ok": True} for _ in range(size // 70)]


log = _lines(
    lambda r, n: f"2026-03-0{n % 9 + 1} 12:{n % 60:02}:07 ERROR [{_words(r, 1)}] {_words(r, 6)} id={n}"
)
PASTES = {
    "log": log,
    "log of sentences": _lines(lambda r, n: f"[12:00:{n % 60:02}] The {_words(r, 3)} must never be closed."),
    "log without times": _lines(lambda r, n: f"worker {r.randrange(99)} finished job {n} without a result"),
    "build output": _lines(lambda r, n: f"Compiling {_words(r, 2)} v{n}.{r.randrange(30)}"),
    "python trace": _lines(
        lambda r, n: f'  File "/app/{_words(r, 1)}.py", line {n}, in run\n    return await {_words(r, 1)}(x)'
    ),
    "java trace": _lines(lambda r, n: f"\tat com.shop.{_words(r, 1)}.Main.run(Main.java:{r.randrange(999)})"),
    "csv": _lines(lambda r, n: f"{n},{_words(r, 2)},{r.random():.3f},{_words(r, 1)}"),
    "yaml": _lines(
        lambda r, n: f"{_words(r, 1)}{n}:\n  - name: {_words(r, 2)}\n    port: {r.randrange(9999)}"
    ),
    "typescript": _lines(
        lambda r, n: (
            f"// Finds the {_words(r, 3)}.\nexport function f{n}(a: T) {{\n  return a.{_words(r, 1)};\n}}\n"
        )
    ),
    "json": lambda seed, size: json.dumps(_records(seed, size), indent=1),
    "one line of json": lambda seed, size: json.dumps(_records(seed, size)),
    "base64": lambda seed, size: random.Random(seed).randbytes(size // 2).hex(),
    "source": source,
    "diff": diff,
}
