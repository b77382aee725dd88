"""How far a rewrite can be trusted."""

from __future__ import annotations

from enum import IntEnum


class Safety(IntEnum):
    """Ordered from most to least safe, so that `max` gives the level of a joint rewrite."""

    SAFE = 0
    REVIEW = 1
    UNPROVEN = 2

    def __str__(self) -> str:
        return self.name.lower()
