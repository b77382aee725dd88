"""One program, as different people and tools save it."""

import json
import re
from collections.abc import Callable, Sequence

LEAK = """\
import torch

total = 0
for x, y in loader:
    optimizer.zero_grad()
    loss = criterion(model(x), y)
    loss.backward()
    optimizer.step()
    total += loss
print(total)
"""
MENDED = LEAK.replace("+= loss", "+= loss.item()")


def _mixed(text: str) -> bytes:
    lines = text.splitlines()
    return "".join(line + ("\r\n", "\n")[n % 2] for n, line in enumerate(lines)).encode()


SCRIPT_LAYOUTS: dict[str, Callable[[str], bytes]] = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": _mixed,
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# coding: latin-1\n# café\n{text}".encode("latin-1"),
    "gbk": lambda text: f"# -*- coding: gbk -*-\n# 训练\n{text}".encode("gbk"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "two-spaces": lambda text: text.replace("    ", "  ").encode(),
    "form-feed": lambda text: text.replace("\n\n", "\n\f\n").encode(),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
    "non-ascii-names": lambda text: text.replace("total", "总和").encode(),
}


def _cells(sources: Sequence[str | None], *, as_list: bool) -> dict[str, object]:
    def source(text: str) -> object:
        return re.findall(r"[^\n]*\n|[^\n]+", text) if as_list else text

    # An output that looks like a cell, to mislead whoever searches the JSON as text.
    outputs = [{"output_type": "display_data", "data": {"source": ['"source": ["é"]']}}]
    cells = [
        {"cell_type": "markdown", "metadata": {}, "source": source("# Título\ntotal += loss")}
        if text is None
        else {"cell_type": "code", "id": f"c{n}", "outputs": outputs, "source": source(text)}
        for n, text in enumerate(sources)
    ]
    return {"metadata": {"kernelspec": {"language": "python"}}, "cells": cells, "nbformat": 4}


def jupyter(sources: Sequence[str | None]) -> bytes:
    """A notebook of code cells; None stands for a Markdown cell."""
    return (json.dumps(_cells(sources, as_list=True), indent=1, ensure_ascii=False) + "\n").encode()


NOTEBOOK_LAYOUTS: dict[str, Callable[[Sequence[str | None]], bytes]] = {
    "jupyter": jupyter,
    "windows": lambda cells: b"\xef\xbb\xbf" + jupyter(cells).replace(b"\n", b"\r\n"),
    "colab": lambda cells: json.dumps(_cells(cells, as_list=True), indent=2).encode(),
    "one-line": lambda cells: json.dumps(
        _cells(cells, as_list=True), separators=(",", ":"), ensure_ascii=False
    ).encode(),
    "kaggle": lambda cells: (
        json.dumps(_cells(cells, as_list=False), separators=(",", ":"))
        .replace("<", "\\u003c")
        .replace("/", "\\/")
        .encode()
    ),
}


def cell_sources(data: bytes) -> list[str | None]:
    cells = json.loads(data)["cells"]
    return ["".join(cell["source"]) if cell["cell_type"] == "code" else None for cell in cells]
