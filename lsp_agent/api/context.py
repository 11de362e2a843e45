"""What fills the window."""

from dataclasses import dataclass

from lsp_agent.api.events import Offer
from lsp_agent.api.status import Meter


@dataclass(frozen=True)
class Category:
    name: str
    label: str
    tokens: int


@dataclass(frozen=True)
class InstructionShare:
    path: str
    reason: str
    tokens: int


@dataclass(frozen=True)
class ItemShare:
    id: int
    category: str
    title: str
    tokens: int
    droppable: bool
    pinned: bool


@dataclass(frozen=True)
class Point:
    tokens: int
    compacted: bool


@dataclass(frozen=True)
class Breakdown(Meter):
    categories: list[Category]
    instructions: list[InstructionShare]
    items: list[ItemShare]
    history: list[Point]
    cache_hit_rate: float
    cost_usd: float
    advice: list[Offer]


@dataclass(frozen=True)
class WindowItem:
    title: str
    text: str
