"""What a long-lived server remembers of the instruction files is what a new one would find."""

import json
import random
import shutil
from contextlib import suppress

import pytest

from lsp_agent.instructions.skills import Catalog
from tests.instructions.conftest import instructions_for, trust
from tests.support.files import write

IN_A_CLAUDE_FOLDER = ["CLAUDE.md", "rules/a.md", "rules/deep/b.md", "skills/s/SKILL.md", "agents/a.md"]
FILES = [
    *(f"{top}/.claude/{name}" for top in ("project", "home", "outside") for name in IN_A_CLAUDE_FOLDER),
    *(f"project/{name}" for name in ("CLAUDE.md", "AGENTS.md", "CLAUDE.local.md", "src/CLAUDE.md", ".env")),
    *["project/docs/a.md", "project/.claude/commands/c.md", "project/.agents/skills/t/SKILL.md"],
    *["CLAUDE.md", "outside/a.md", ".git/HEAD", "project/.git/HEAD"],
]
FOLDERS = sorted({name.rsplit("/", up)[0] for name in FILES for up in (1, 2)} - {"project", "home"})
BODIES = ["", "Plain", "@docs/a.md", "@../outside/a.md", "@.env", "@AGENTS.md @docs/a", "\0"]
FRONTS = ["", "---\ndescription: It\n---\n", "---\npaths: src/**\n---\n", "---\ndescription: [\n"]
SETTINGS = [{}, {"permissions": {"deny": ["Read(docs/**)"]}}, {"claudeMdExcludes": ["**/a.md"]}]


def remove(path):
    if path.is_symlink() or path.is_file():
        path.unlink()
    else:
        shutil.rmtree(path, ignore_errors=True)


def change(places, dice, step):
    def pick(names):
        top, _, rest = dice.choice(names).partition("/")
        return places[top] / rest if top in places else places["project"].parent / top / rest

    kind = dice.choice(["write"] * 5 + ["remove", "link", "move", "settings"])
    names = dice.choice([FILES, FOLDERS])
    path = pick(FILES if kind == "write" else names)
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "write":
        # Its size differs from every earlier one: the clock may not have moved.
        path.write_text((dice.choice(FRONTS) + dice.choice(BODIES)).ljust(100 + step))
    elif kind == "settings":
        write(places["home"], {".claude/settings.json": json.dumps(dice.choice(SETTINGS)).ljust(100 + step)})
    else:
        remove(path)
        if kind == "link":
            path.symlink_to(pick(names))
        elif kind == "move":
            pick(names).rename(path)


@pytest.mark.parametrize("seed", [1, 2, 46, 107])
def test_after_any_change_on_disk_the_next_look_is_up_to_date(project, home, seed):
    places, dice = {"project": project, "home": home}, random.Random(seed)
    kept = instructions_for(project)
    kept_catalog = Catalog(kept.source, kept.readable)
    for step in range(120):
        with suppress(OSError):  # A loop of links, or a file where a folder would be.
            change(places, dice, step)
        paths = dice.choice([[], [project / "src/main.py"]])
        if step % 40 == 39:
            trust(kept.source, [skip.want for skip in kept.load(paths).skipped] + kept_catalog.wants())
        fresh = instructions_for(project)
        fresh_catalog = Catalog(fresh.source, fresh.readable)
        assert kept.load(paths) == fresh.load(paths), step
        for question in (Catalog.definitions, Catalog.skipped, Catalog.wants, Catalog.folders):
            assert question(kept_catalog) == question(fresh_catalog), step


def test_unchanged_files_are_not_gone_through_again(project, instructions, catalog, monkeypatch):
    write(project, {"CLAUDE.md": "Root", ".claude/skills/s/SKILL.md": "Do it"})
    before = instructions.load(), catalog.skills()
    monkeypatch.delattr("lsp_agent.instructions.shelf.Shelf.read")
    write(project, {"main.py": "pass"})
    assert (instructions.load(), catalog.skills()) == before
