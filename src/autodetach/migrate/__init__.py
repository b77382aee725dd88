"""Many repositories in one run: a patch or a branch for each, and one report of them all."""
