"""What a release left on a user's disk, as text that holds no path of the machine that wrote it.

The places are spelled out here, not asked of the product, so that a test fails if the product moves them.
"""

import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import platformdirs

from lsp_agent.log.compression import unpacked
from tests.support.files import git_init, write
from tests.support.service import Service

FOLDER = Path(__file__).parent
DATABASES = {"log.sql": "log.sqlite3", "checkpoints.sql": "checkpoints.sqlite"}
MCP_SERVER = FOLDER.parent / "extensions/plain_server.py"
# The search index holds pieces of paths, so it is made again from the entries.
FILL_INDEX = """INSERT INTO trigrams (rowid, text)
SELECT serial, text FROM entries WHERE searchable AND serial <= (SELECT serial FROM indexed);"""


class Places:
    def __init__(self, project, home):
        self.project, self.home = project, home
        name = f"{project.name}-{hashlib.sha256(bytes(project)).hexdigest()[:16]}"
        self.store = platformdirs.user_data_path("lsp-agent", appauthor=False) / "projects" / name
        slug = re.sub(r"[^A-Za-z0-9]", "-", str(project))
        self._values = {"{{PROJECT}}": str(project), "{{HOME}}": str(home), "{{SLUG}}": slug}

    def hide(self, text):
        for placeholder, value in self._values.items():
            text = text.replace(value, placeholder)
        return text

    def fill(self, text):
        for placeholder, value in self._values.items():
            text = text.replace(placeholder, value)
        return text


class PlacelessService(Service):
    """Sees placeholders for paths, so that a stored thinking block's signature holds in another folder."""

    def __init__(self, places):
        super().__init__()
        self._places = places

    def answer(self, body, headers):
        return super().answer(json.loads(self._places.hide(json.dumps(body))), headers)


def files_in(folder):
    """Their bytes, one character each."""
    return {
        name: path.read_bytes().decode("latin-1")
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not re.match(r"\.git/", name := path.relative_to(folder).as_posix())
    }


def put_files(folder, files):
    write(folder, {name: text.encode("latin-1") for name, text in files.items()})


def begin_project(project, committed):
    put_files(project, committed)
    git_init(project)
    shutil.copy(MCP_SERVER, project / ".git/mcp.py")


def save(folder, places, facts):
    """`facts` has the project's `committed` files, and whatever else a test should know."""
    folder.mkdir(exist_ok=True)
    for dump, database in DATABASES.items():
        (folder / dump).write_text(places.hide(_as_sql(places.store / database)), encoding="utf-8")
    state = facts | {
        "files": files_in(places.project),
        "claude": files_in(places.home / ".claude"),
        "trust": (places.store / "trust.json").read_text(),
    }
    (folder / "state.json").write_text(places.hide(json.dumps(state, indent=1)) + "\n", encoding="utf-8")


def restore(folder, places):
    """Puts back the project, the store and `~/.claude`. Returns what `save` knew."""
    state = json.loads(places.fill((folder / "state.json").read_text(encoding="utf-8")))
    begin_project(places.project, state["committed"])
    for name in state["committed"].keys() - state["files"].keys():
        (places.project / name).unlink()
    put_files(places.project, state["files"])
    put_files(places.home / ".claude", state["claude"])
    write(places.store, {"trust.json": state["trust"]})
    for dump, database in DATABASES.items():
        with closing(sqlite3.connect(places.store / database)) as db:
            db.executescript(places.fill((folder / dump).read_text(encoding="utf-8")))
    return state


def _as_sql(database):
    with closing(sqlite3.connect(database)) as db:
        db.create_function("unpacked", 1, unpacked)
        (version,) = db.execute("PRAGMA user_version").fetchone()
        lines = ["PRAGMA journal_mode = WAL;", f"PRAGMA user_version = {version};", "BEGIN;"]
        own = "sql NOT NULL AND name NOT GLOB 'sqlite_*' AND name NOT GLOB 'trigrams_*'"
        schema = db.execute(f"SELECT type, name, sql FROM sqlite_master WHERE {own}").fetchall()
        for kind, name, sql in schema:
            lines.append(f"{sql};")
            if kind == "table" and name != "trigrams":
                names = [row[1] for row in db.execute(f"PRAGMA table_info({name})")]
                # Paths in entries become placeholders, so entries are dumped as text.
                columns = ", ".join(
                    f"quote(unpacked({each}))" if each in ("fields", "text") else f"quote({each})"
                    for each in names
                )
                rows = db.execute(f"SELECT {columns} FROM {name}")
                lines += [f"INSERT INTO {name} VALUES ({', '.join(row)});" for row in rows]
    index = [FILL_INDEX] if any(name == "trigrams" for _, name, _ in schema) else []
    return "\n".join([*lines, *index, "COMMIT;", ""])
