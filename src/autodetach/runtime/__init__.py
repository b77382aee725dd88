"""Evidence from a run: what `trace` and `fix --verify` learn by running the user's program."""
