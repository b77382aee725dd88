"""PyTorch's operations and layers, as rows of data."""

from __future__ import annotations

from autodetach.domain.operations import Operation
from autodetach.libraries.pytorch import tables


def describe(name: str) -> Operation:
    always = any(part in name for part in tables.SAVES_WEIGHTS)
    always = always and not name.endswith(tables.SAVES_NO_WEIGHTS)
    return Operation(
        saves=name not in tables.SAVES_NOTHING | tables.OVERWRITERS,
        saves_input=name in tables.SAVES_INPUT,
        saves_weights="never" if "Embedding" in name else "always" if always else "for its input",
        view=name in tables.VIEWS,
        stores=name == "index_put",
        converts=name in tables.MOVERS,
        loss=tables.is_loss(name),
        on_numbers=name in tables.ARITHMETIC,
    )
