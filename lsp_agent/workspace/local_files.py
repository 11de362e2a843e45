"""Picks the git-ignored files that a checkpoint copies: notes, settings and data, but no build output."""

import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

FILE_BYTES = 4 << 20
TOTAL_BYTES = 32 << 20
ENTRIES = 500  # Files and folders that are looked at.
_GENERATED = re.compile(
    r"""
    # Dependencies
      node_modules | bower_components | jspm_packages | vendor | deps | _deps | third_party | Pods | Carthage
    | \.?venv.* | site-packages | __pypackages__ | elm-stuff | .*\.(?:egg|egg-info|dist-info)
    | \.(?:eggs|tox|nox|pixi|direnv|devenv|yarn|pnpm-store|pnp\..*|bundle|gradle|m2|cargo|terraform|tools)
    # Build folders
    | [._]?build(?:[-_]\w+)? | dist(?:-\w+)? | out | target | bin | obj | debug | release | _?site | gen
    | \.?generated | __generated__ | cmake-build-.* | CMakeFiles | bazel-.* | zig-out | DerivedData
    | storybook-static | \.(?:next|nuxt|output|svelte-kit|astro|angular|docusaurus|expo|turbo|vite|vercel)
    | \.(?:dart_tool|stack-work|serverless|vs|cxx|deps|libs|ipynb_checkpoints)
    # Caches, logs and reports
    | (?:.*[._-])?caches?_* | \.\w+cache | __pycache__ | \.hypothesis | \.nyc_output | logs? | htmlcov
    | \.?coverage(?:\..*)? | lcov\.info | junit.*\.xml | test-results | playwright-report | nohup\.out
    # Compiled and temporary files
    | .*\.(?:o|obj|a|lo|la|d|so(?:\.\d+)*|dylib|dll|exe|lib|pdb|gch|pch|gcda|gcno|class|jar|war|whl|wasm|beam)
    | .*\.(?:py[cod]|elc|hi|rlib|map|tsbuildinfo|min\.js|min\.css|log(?:\.\d+)?|pid|lock|sock|tmp|sw[a-p])
    | .*\.(?:aux|toc|fls|fdb_latexmk|synctex\.gz|bbl|blg|out|prof) | .*-shm | compile_commands\.json
    | CMakeCache\.txt | \.DS_Store | Thumbs\.db | tags | \.git | \.hg | \.svn
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# By these a tool's folder, or another repository, is known under any name.
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "CMakeCache.txt", ".git")


def has_generated_name(name: str) -> bool:
    return bool(_GENERATED.fullmatch(name.rpartition("/")[2]))


def local_files(top: Path, ignored: Iterable[str], skipped: Collection[str]) -> list[str]:
    """Those at and under the ignored names, the shallowest first, as far as the budget goes. Blocks."""

    @cache
    def is_generated(folder: str) -> bool:
        return bool(folder) and (
            has_generated_name(folder)
            or is_generated(folder.rpartition("/")[0])
            or any(os.access(f"{top}/{folder}/{marker}", os.F_OK) for marker in _MARKERS)
        )

    found, budget, looks = [], TOTAL_BYTES, ENTRIES
    waiting = deque(sorted(ignored, key=lambda name: name.count("/")))
    while waiting and looks:
        folder, _, last = (name := waiting.popleft()).rpartition("/")
        if has_generated_name(last) or name in skipped or is_generated(folder):
            continue
        looks -= 1
        with suppress(OSError):
            file = os.lstat(path := f"{top}/{name}")
            if stat.S_ISDIR(file.st_mode) and not is_generated(name):
                with os.scandir(path) as entries:
                    waiting += sorted(f"{name}/{each.name}" for each in islice(entries, ENTRIES))
            elif _is_small_file(file, last, budget):
                found.append(name)
                budget -= file.st_size
    return found


def _is_small_file(file: os.stat_result, name: str, budget: int) -> bool:
    is_program = file.st_mode & stat.S_IXUSR and "." not in name
    return stat.S_ISREG(file.st_mode) and file.st_size <= min(FILE_BYTES, budget) and not is_program
