"""Finding files, reading them as Python, resolving imports and writing back."""
