"""Waiting for processes that are not our children."""

import asyncio
from contextlib import suppress

import psutil

# Prints "pid N" for processes that each slip away in another manner, then "ready".
ESCAPING_TREE = """
sleep 600 & echo pid $!
(set -m; sleep 600 & echo pid $!)
(env -i /bin/sleep 600 & echo pid $!)
perl -MPOSIX -e 'exit if fork; setsid; $| = 1; print "pid $$\\n"; close STDOUT; sleep 600' | head -1
echo pid $$; echo ready; exec env -i /bin/sleep 600
"""


def pids_in(output):
    return [int(line.split()[1]) for line in output.splitlines() if line.startswith("pid ")]


def alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


async def ended(pids, seconds=60):
    """They give no sign to wait on, so this looks until they are gone."""
    assert pids
    async with asyncio.timeout(seconds):
        while any(map(alive, pids)):
            await asyncio.sleep(0.02)
