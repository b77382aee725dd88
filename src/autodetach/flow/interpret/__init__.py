"""Python semantics: statements, expressions, calls and entry points."""
