"""The code that holds back side effects from inside each Python process of a trial run.

Like the probe, it imports nothing else of autodetach, and keeps to the syntax of Python 3.9.
"""
