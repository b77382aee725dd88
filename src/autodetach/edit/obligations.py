"""What must be true for a repair to be right. Its level of safety follows from that alone."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import Enum

from autodetach.edit.safety import Safety


class Status(Enum):
    PROVED = Safety.SAFE
    ASSUMED = Safety.REVIEW  # the note says what to check
    OPEN = Safety.UNPROVEN  # the note says what stands in the way


@dataclass(frozen=True)
class Obligation:
    claim: str
    status: Status = Status.PROVED
    note: str = ""

    def assuming(self, note: str, when: object = True) -> Obligation:
        """The claim rests on what the note says."""
        return self._lowered(Status.ASSUMED, note) if when else self

    def left_open(self, note: str, when: object = True) -> Obligation:
        return self._lowered(Status.OPEN, note) if when else self

    def _lowered(self, status: Status, note: str) -> Obligation:
        return self if self.status.value > status.value else Obligation(self.claim, status, note)


UNUSED = Obligation("no later backward needs this graph")
TAKES_NUMBER = Obligation("every use of the total takes a number")
AS_MEANT = Obligation("the program learns what it did, or what its author meant")
ONLY_REPAIR = Obligation("no other repair is as likely to be meant")
AUDITED = Obligation("all the project's code that can reach the value was followed")


def safety_of(obligations: Iterable[Obligation]) -> Safety:
    return max((one.status.value for one in obligations), default=Safety.SAFE)


def note_of(obligations: Collection[Obligation]) -> str:
    """What the user is to check: the notes of those that decide the level."""
    safety = safety_of(obligations)
    notes = (one.note for one in obligations if one.status.value is safety)
    return "; ".join(dict.fromkeys(filter(None, notes)))
