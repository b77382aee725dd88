"""Findings to checked rewrites."""
