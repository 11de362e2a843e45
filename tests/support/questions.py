"""Calls of AskUserQuestion for the scripted model."""

from tests.support.service import call

DATABASE = {
    "question": "Which database?",
    "header": "Storage",
    "options": [
        {"label": "Postgres", "description": "Needs a server"},
        {"label": "SQLite", "description": "One file"},
    ],
}
PARTS = {"question": "Which parts?", "multiSelect": True, "options": ["API", "Web", "Docs"]}


def ask(*questions):
    return call("AskUserQuestion", questions=list(questions))


BOTH = ask(DATABASE, PARTS)
