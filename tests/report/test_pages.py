import pytest

from autodetach.engine import rules
from autodetach.report.pages import error_fragments, rules_for_error, summary

PAGES = {
    "one": "# one\n\nFinds the\nfirst.\n\n"
    "## Errors\n\n- `backward through the graph\n  a second time`"
    ", after `x`\n- ``has no `grad_fn` at all``\n\n## Options\n\n- `accumulate`\n",
    "two": "# two\n\nFinds the second.\n",
}


@pytest.fixture(autouse=True)
def pages(monkeypatch):
    monkeypatch.setattr(rules, "names", lambda: tuple(PAGES))
    monkeypatch.setattr(rules, "page", PAGES.get)


def test_a_page_gives_its_summary_and_its_errors():
    assert summary("one") == "Finds the first."
    assert error_fragments("one") == [
        "backward through the graph a second time",
        "has no `grad_fn` at all",
    ]
    assert error_fragments("two") == []


@pytest.mark.parametrize(
    ("message", "found"),
    [
        ("RuntimeError: Trying to backward through the gra\nph a second time (or", ["one"]),
        ("Graph a Second Time", ["one"]),
        ("graph", []),
        ("? ? ?", []),
        ("cannot accumulate", []),
    ],
)
def test_a_message_matches_however_it_was_wrapped(message, found):
    assert list(rules_for_error(message)) == found
