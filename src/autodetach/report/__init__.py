"""A report as diffs, text, JSON and SARIF, and the applying of its patches."""
