"""How long a keystroke takes to be drawn in Neovim while a reply of 2,000 lines streams beside it.

Run it with `python -m benchmarks.neovim`.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.rig import Paced, p95
from tests.editors.neovim.driver import PROGRAMS
from tests.editors.neovim.screenshot import sample_shop

LINES = 2000
KEY_INTERVAL = 0.03
IDLE_KEYS = 100
REPLIES = 5  # The later ones land in a chat that is long already.

SECTION = """## Step {0}

The **total** of order {0} is rounded *once*, in `total()`, and [never before](api/orders.py).
- It is in whole cents.
- It includes shipping.

```lua
local total = subtotal(items) + shipping({0})
```

"""


def keystrokes(nvim: Any, until: Callable[[list[float]], bool]) -> list[float]:
    """The milliseconds from each key to the screen that shows it."""
    delays: list[float] = []
    while not until(delays):
        started = time.perf_counter()
        nvim.type("<BS>" if len(delays) % 2 else "x")
        nvim.nvim.command("redraw")
        delays.append((time.perf_counter() - started) * 1000)
        time.sleep(KEY_INTERVAL)
    return delays


def has_ended(nvim: Any, turns: int, delays: list[float]) -> bool:
    return len(nvim.events("turnEnd")) >= turns


def row(version: str, case: str, delays: list[float]) -> None:
    figures = statistics.median(delays), p95(delays), max(delays)
    print(
        f"| {version} | {case} | " + " | ".join(f"{figure:.1f} ms" for figure in figures) + " |", flush=True
    )


def measure(version: str) -> None:
    with sample_shop(PROGRAMS[version], handler=Paced) as (nvim, service):
        nvim.ask("Warm up")
        service.default = "".join(map(SECTION.format, range(LINES // SECTION.count("\n"))))
        nvim.type("Go# a comment ")
        row(version, "idle", keystrokes(nvim, lambda delays: len(delays) == IDLE_KEYS))
        for reply in range(1, REPLIES + 1):
            nvim.command("Agent ask Go on")
            delays = keystrokes(nvim, partial(has_ended, nvim, reply + 1))
            nvim.until(lambda ended=reply: nvim.chat().count("shipping(199)") == ended)
            if reply in (1, REPLIES):
                row(version, f"streaming, {(reply - 1) * LINES:,} lines before it", delays)


def main() -> None:
    print("| Neovim | chat | median | 95th percentile | worst |\n|---|---|---|---|---|")
    for version in PROGRAMS:
        measure(version)


if __name__ == "__main__":
    main()
