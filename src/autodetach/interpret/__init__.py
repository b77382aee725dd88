"""Python's semantics. Libraries plug in through `registry`."""
