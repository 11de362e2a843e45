"""Keeps what the user pinned in the window, once.

A pinned item stays where it is. When it is not there in full, a note with the key `pin:ID` carries it, as one
always does for pinned text.
"""

from collections.abc import Sequence
from dataclasses import replace

from lsp_agent.context.items import Item
from lsp_agent.log.entries import Content, Drop, Feedback, Note, Pin, Prompt, Record
from lsp_agent.log.log import Log


def key_of(pin: Record[Pin]) -> str:
    return f"pin:{pin.id}"


def number_of(pin: Record[Pin]) -> int:
    """The id by which the user knows it. It stays the same through compaction."""
    return pin.entry.target or pin.id


class Pins:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._items: dict[int, Item] = {}

    def all(self) -> list[Record[Pin]]:
        return [pin for pin in self._log.standing(Pin) if pin.entry.target not in self._log.dropped]

    def targets(self) -> set[int]:
        """The ids of the pinned items."""
        return {pin.entry.target for pin in self.all() if pin.entry.target}

    def item(self, pin: Record[Pin]) -> Item:
        """What is pinned, as it was first sent."""
        if not (target := pin.entry.target):
            text = f"The user pinned this. It holds until they unpin it:\n{pin.entry.text}"
            return Item(pin.id, Note(text, key_of(pin)))
        if target not in self._items:
            entry = self._log.get([target])[0].entry
            assert isinstance(entry, Content)
            self._items[target] = Item(target, entry)
        return self._items[target]

    def quotes(self) -> list[Item]:
        """The user's pinned messages, which keep their place among the others in a compacted window."""
        items = (self.item(pin) for pin in self.all() if self._log.is_live(pin.entry.target))
        return [replace(item, form="quoted") for item in items if isinstance(item.entry, Prompt | Feedback)]

    def text(self, pin: Record[Pin]) -> str:
        return self.item(pin).entry.text if pin.entry.target else pin.entry.text

    def note(self, pin: Record[Pin]) -> Note:
        item = self.item(pin)
        if isinstance(item.entry, Note) and not pin.entry.target:
            return item.entry
        lead = f"The user pinned item {item.id} ({item.source}) to keep it in view. This is how it read:"
        return Note(f"{lead}\n{item.sent_text}", key_of(pin), getattr(item.entry, "images", []))

    def notes(self, items: Sequence[Item] = ()) -> list[Note]:
        """A note for each pin, except those whose item is among these in full."""
        pins = self.all()
        held = {item.id for item in items if item.is_intact} if pins else set()
        return [self.note(pin) for pin in pins if pin.entry.target not in held]

    def once(self, items: Sequence[Item]) -> list[Item]:
        """These items, with each pinned one among them in full, and without the note that repeats it."""
        targets = self.targets() & {item.id for item in items}
        repeats = {key_of(pin) for pin in self.all() if pin.entry.target in targets}
        return [_restored(item) if item.id in targets else item for item in items if item.key not in repeats]

    def drops_of_notes(self, pin: Record[Pin]) -> list[Drop]:
        """For the notes of every epoch, since an undo or a rewind brings back earlier ones."""
        return [Drop(note.id) for note in self._log.standing(Note) if note.entry.key == key_of(pin)]


def _restored(item: Item) -> Item:
    return replace(item, form="whole" if item.form == "cleared" else item.form, cap=0, cuts=())
