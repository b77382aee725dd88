"""`autodetach check`."""

from pathlib import Path

import typer

from autodetach.cli import options, summary
from autodetach.cli.console import Console, Status
from autodetach.cli.inputs import gather, mention
from autodetach.report.formats import OutputFormat, formatted
from autodetach.report.terminal import counted


def check(
    paths: options.Paths = None,
    select: options.Select = None,
    ignore: options.Ignore = None,
    exclude: options.Exclude = None,
    force_exclude: options.ForceExclude = False,
    unsafe_fixes: options.UnsafeFixes = False,
    safe_only: options.SafeOnly = False,
    output_format: options.Format = OutputFormat.FULL,
    stdin_filename: options.StdinFilename = None,
    exit_zero: options.ExitZero = False,
    jobs: options.Jobs = None,
    verbose: options.Verbose = False,
) -> None:
    """List findings, each with its cause and repair. Never writes."""
    overrides = options.overrides(select, ignore, unsafe_fixes, safe_only)
    inputs = gather(paths, stdin_filename, overrides, options.listed(exclude), force_exclude)
    result = inputs.analysed(jobs)
    report = result.report
    console = Console(Path.cwd())
    console.show(formatted(report, output_format, console.root, console.paint))
    mention(result, console, verbose=verbose)
    console.errors(report.errors)
    if output_format.for_people:
        console.say(summary.found(report, len(result.targets)))
        if offered := sum(map(result.allows, report.rewrites)):
            console.say(f"`autodetach fix` offers {counted(offered, 'rewrite')}.")
        for line in summary.held_back(report, result.allows):
            console.say(line)
    raise typer.Exit(Status.of(report, exit_zero=exit_zero))
