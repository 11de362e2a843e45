"""Installs conda-forge packages on a machine without micromamba: `conda_install.py PREFIX SPEC...`."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str, specs: list[str]) -> None:
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


asyncio.run(main(sys.argv[1], sys.argv[2:]))
