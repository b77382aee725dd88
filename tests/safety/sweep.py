"""Lists every generated program that the default rewrites harm, and exits with 1 if there is one.

With no NAME, --count or --cover, it takes every pair of a need and a place.
"""

import argparse
import difflib
import sys
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from safety import catalogue
from safety.harm import InvalidProgram, harm
from support.training_runs import check, save


def chosen():
    """The programs that the command line asks for, and the folder for those that fail."""
    parser = argparse.ArgumentParser(description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("names", nargs="*", default=[], metavar="NAME", help="NEED+PLACE[+PLACE]")
    choice.add_argument("--count", type=int, help="draw this many nestings of one to three places")
    choice.add_argument("--cover", action="store_true", help="take each place with one need")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--need", default="*", metavar="GLOB", help="only needs with such a name")
    parser.add_argument("--place", default="*", metavar="GLOB", help="only places with such a name")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="keep the failing programs")
    options = parser.parse_args()

    needs = [need for need in catalogue.NEEDS if fnmatchcase(need.name, options.need)]
    places = [place for place in catalogue.PLACES if fnmatchcase(place.name, options.place)]
    if not needs or not places:
        parser.error("no need or no place has such a name")
    if options.names:
        try:
            return [catalogue.named(name) for name in options.names], options.save
        except KeyError as unknown:
            parser.error(f"no need or place is named {unknown}")
    if options.count is not None:
        return catalogue.nestings(options.count, options.seed, needs, places), options.save
    if options.cover:
        return catalogue.covering_pairs(options.seed, needs, places), options.save
    return catalogue.pairs(needs, places), options.save


def judged(files):
    """The verdict on a program, and its reason if it is a failure."""
    try:
        checked = check(files)
    except Exception as error:
        return "error", repr(error)
    try:
        reason = harm(files)
    except (InvalidProgram, RuntimeError) as error:
        return "invalid", str(error).splitlines()[0]
    if reason:
        return "harmed", f"{reason} [{', '.join(sorted({f.rule for f in checked.findings}))}]"
    return "untouched" if checked.fixed == files else "rewritten soundly", ""


def patch(files):
    fixed = check(files).fixed
    return "".join(
        line
        for name, text in files.items()
        for line in difflib.unified_diff(
            text.splitlines(True), fixed[name].splitlines(True), f"a/{name}", f"b/{name}"
        )
    )


def main():
    programs, folder = chosen()
    verdicts, failed = Counter(), False
    for program in programs:
        files = program.files
        verdict, reason = judged(files)
        verdicts[verdict] += 1
        if reason:
            failed = True
            print(f"{verdict.upper()} {program.name}: {reason}", flush=True)
            if folder:
                rewrite = {"rewrite.diff": patch(files)} if verdict == "harmed" else {}
                save(files | rewrite, folder / program.name)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{len(programs)} programs: {counts}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
