from pathlib import Path

import pytest

from autodetach.source.document import from_cells, from_text
from autodetach.source.suppression import suppressed


@pytest.mark.parametrize(
    ("source", "hidden"),
    [
        ("a\nb(  # autodetach: ignore[clip-order]\n)\n", True),
        ("a\rb(\r)  # noqa  #autodetach:ignore[ retain-graph, clip-order ] why\r", True),
        ("a\nb(  # autodetach: ignore\n)\n", True),
        ("a\nb(\n)\n# autodetach: ignore-file\n", True),
        ("# autodetach: ignore-file[clip-order]\nb(\n)\n", True),
        ("# autodetach: ignore-file[retain-graph]\nb(\n)\n", False),
        ("a\nb(  # autodetach: ignore[retain-graph]\n)\n", False),
        ("a\nb(  # autodetach: ignore[retain-graph\n)\n", False),
        ("a\nb(  # autodetach: ignored\n)\n", False),
        ("a  # autodetach: ignore[clip-order]\nb(\n)\n", False),
        ("a\nb('# autodetach: ignore'\n)\n", False),
        ("a\nb('''\n# autodetach: ignore-file''')\n", False),
        ("a\nb(  # noqa\n)\n", False),
    ],
)
def test_only_a_real_comment_on_the_statement_or_for_the_file_hides(source, hidden):
    assert suppressed(from_text(Path("/a.py"), source), "clip-order", range(2, 4)) is hidden


def test_a_comment_for_the_file_holds_for_every_cell():
    document = from_cells(Path("/a.ipynb"), ["a", "# autodetach: ignore-file"])
    assert suppressed(document, "clip-order", range(1, 2))
