"""The code that runs inside the user's process.

It imports nothing else of autodetach, and keeps to the syntax of Python 3.9.
"""
