"""Descriptions of edits, and how they become new text."""
