"""Every slash command. This gives `/help`, completion and the LSP commands, and imports nothing slow."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Command:
    name: str
    hint: str
    description: str
    module: str  # Its handler is the function `<name>_command` there.
    # At once, even during a turn; after the turn; or after it, with whatever is sent later waiting too.
    when: Literal["now", "idle", "switch"] = "now"


COMMANDS = {
    command.name: command
    for command in (
        Command("context", "", "Show what fills the window", "window"),
        Command(
            "instructions", "[FILE]", "Show the instructions for a file, and why each loads", "instructions"
        ),
        Command("show", "ID", "Show one item of the window", "window"),
        Command("drop", "ID", "Take one item out of the window", "window", "idle"),
        Command("compact", "[FOCUS]", "Summarise the conversation to make room", "window", "idle"),
        Command("summary", "", "Show the last summary", "window"),
        Command("pin", "[TEXT | #ID]", "Keep something in the window for good, or list the pins", "pins"),
        Command("unpin", "N | TEXT | all", "Remove a pin", "pins"),
        Command("promote", "N | TEXT", "Move a pin into CLAUDE.md", "pins"),
        Command("btw", "QUESTION", "Ask on the side, without adding to the window", "asking"),
        Command("retry", "", "Take up the work where it stopped", "asking", "idle"),
        Command(
            "rewind",
            "[N [code | chat | from | upto]]",
            "Go back to before the Nth last prompt",
            "rewind",
            "switch",
        ),
        Command(
            "undo",
            "[compaction | rewind | revert | memory | list]",
            "Undo the last of those",
            "undo",
            "switch",
        ),
        Command("clear", "", "Begin a new conversation; this one stays saved", "conversations", "switch"),
        Command(
            "resume", "[ID | NAME | WORDS]", "List, search or reopen conversations", "conversations", "switch"
        ),
        Command("rename", "NAME", "Name this conversation", "conversations"),
        Command("delete", "ID | NAME", "Delete a saved conversation for good", "conversations", "switch"),
        Command("export", "[FILE]", "Write this conversation as Markdown", "documents"),
        Command("handoff", "[FILE]", "Write notes for a fresh start", "documents", "idle"),
        Command(
            "memory", "[on | ask | off | FILE]", "List or open instruction and memory files", "instructions"
        ),
        Command("init", "[interview] [LINES]", "Draft a CLAUDE.md for this project", "instructions"),
        Command("audit", "[FOCUS]", "Review the instruction files against the code", "instructions"),
        Command("mode", "[default | acceptEdits | plan]", "Cycle or set the mode", "modes"),
        Command("plan", "[TASK]", "Plan first, and change nothing until you approve", "modes"),
        Command("fast", "", "Toggle the cheaper, faster model", "modes"),
        Command("model", "[MODEL] [EFFORT]", "Pick a model and its effort", "modes"),
        Command("changes", "", "List the changes under review", "review"),
        Command("keep", "[HUNK | FILE]", "Keep changes under review", "review"),
        Command("revert", "[HUNK | FILE]", "Revert changes under review", "review"),
        Command("permissions", "", "List the rules, and where each comes from", "setup"),
        Command("trust", "[yes | revoke]", "Review what the project wants to run or allow", "setup"),
        Command("mcp", "", "Show each MCP server's state and token cost", "setup"),
        Command("statusline", "DESCRIPTION", "Have the agent write a status line script", "setup"),
        Command("jobs", "[stop ID]", "List or stop background commands", "setup"),
        Command("help", "", "List the commands", "completion"),
    )
}
