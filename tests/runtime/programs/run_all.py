"""Calls each program, and prints its name. Some of the faulty ones crash, as they should."""

from contextlib import suppress

import correct
import faults


def programs(module):
    found = vars(module).values()
    return [f for f in found if type(f) is type(programs) and f.__module__ == module.__name__]


for program in programs(faults):
    with suppress(RuntimeError):
        program()
    print(program.__name__)
for program in programs(correct):
    program()
    print(program.__name__)
