"""Runs the named benchmarks, or all of them, and prints their figures as Markdown."""

import argparse
import importlib
import os
import platform

PARTS = (
    "peers",
    "claude_code",
    "sandbox",
    "editor",
    "interfaces",
    "conversations",
    "bill",
    "scale",
    "going_back",
    "instructions",
    "lint",
    "checks",
    "worktrees",
    "neovim",
)


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part named {unknown.pop()}")
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}")
    for part in parts:
        print(f"\n## {part}\n", flush=True)
        importlib.import_module(f"benchmarks.{part}").main()


if __name__ == "__main__":
    main()
