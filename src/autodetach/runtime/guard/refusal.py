"""Stops the run before a side effect that cannot be held back in another way."""

from __future__ import annotations

import os
import sys
from typing import NoReturn


def refuse(scratch: str, action: str) -> NoReturn:
    """The supervisor sees the note, and ends the other processes."""
    try:
        import pickle
        import traceback

        from ..probe.files import places
        from ..probe.records import PROTOCOL

        draft = os.path.join(scratch, f"refused-{os.urandom(8).hex()}")
        with open(draft, "wb") as file:
            pickle.dump((action, places(traceback.walk_stack(sys._getframe()))), file, PROTOCOL)
        os.replace(draft, os.path.join(scratch, "refused"))
    finally:
        os._exit(1)
