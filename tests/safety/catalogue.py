"""Which programs there are, and seeded choices among them."""

import random

from safety import callback_places, grammar_places, method_places, switch_places
from safety.needs import NEEDS
from safety.programs import Program

PLACES = [
    *grammar_places.PLACES,
    *method_places.PLACES,
    *callback_places.PLACES,
    *switch_places.PLACES,
]


def pairs(needs=NEEDS, places=PLACES):
    return [Program(need, (place,)) for need in needs for place in places]


def covering_pairs(seed, needs=NEEDS, places=PLACES):
    """Each place once. As many seeds in a row as there are needs give every pair."""
    return [Program(needs[(seed + n) % len(needs)], (place,)) for n, place in enumerate(places)]


def nestings(count, seed, needs=NEEDS, places=PLACES):
    """One to three places inside each other. None is repeated: an event loop does not nest."""
    draw = random.Random(seed)

    def nesting():
        depth = min(draw.choice([1, 2, 2, 3, 3]), len(places))
        return Program(draw.choice(needs), tuple(draw.sample(places, depth)))

    return [nesting() for _ in range(count)]


def named(name):
    """The program with this name, such as `second-loss+finally+map`."""
    need, *places = name.split("+")
    need_by_name, place_by_name = ({part.name: part for part in parts} for parts in (NEEDS, PLACES))
    return Program(need_by_name[need], tuple(place_by_name[place] for place in places))
