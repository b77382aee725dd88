"""The example on each rule's page is a pasted loop, and gets what the page says."""

import re

import pytest
from support.training_runs import SCRIPT, check

from autodetach.engine import rules


@pytest.mark.parametrize("rule", rules.names())
def test_the_example_on_a_page_is_what_the_rule_does(rule):
    page = rules.page(rule)
    before, after = re.findall(r"```python\n(.*?)```", page, re.S)
    checked = check({SCRIPT: before})
    assert {finding.rule for finding in checked.findings} == {rule}
    assert checked.fixed[SCRIPT] == (after if "\nbecomes\n" in page else before)
    assert check({SCRIPT: after}).messages == []
