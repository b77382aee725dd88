"""Remembering calls that only compute, so that a model's forward is followed once."""
