"""A few lines of source, put to the index, the interpreter or the engine.

A snippet needs no `import torch`. Its first line is line 1.
"""

import ast
from pathlib import Path
from textwrap import dedent

from autodetach.domain.graph import above
from autodetach.engine import rules
from autodetach.engine.entries import Entry, Session
from autodetach.index.project import Index
from autodetach.source.discovery import Discovery
from autodetach.source.document import from_text
from autodetach.source.imports import Resolver
from autodetach.source.program import Project
from autodetach.source.settings import Overrides, SettingsFinder
from autodetach.survey import survey

MAIN = Path("/project/main.py").absolute()


def documents(source, **modules):
    """`main.py`, and other modules by name."""
    texts = {MAIN: source, **{MAIN.with_stem(name): text for name, text in modules.items()}}
    return {
        path: from_text(path, dedent(text).strip("\n") + "\nimport torch\n")
        for path, text in texts.items()
    }


def indexed(source, **modules):
    """The index of the modules, and the parsed `main.py`."""
    unsaved = documents(source, **modules)
    project = Project(Resolver(unsaved), unsaved)
    return Index(project, list(unsaved)), project.file(MAIN)


def function(file, name):
    return next(node for node in ast.walk(file.tree) if getattr(node, "name", None) == name)


class Interpreted:
    """A run of a snippet's top level. `run["x"]` is the value of `x` at its end."""

    def __init__(self, source, alternatives=False, **modules):
        index, self.file = indexed(source, **modules)
        self.session = Session(index, self.file, alternatives)
        self.state, self.trace = self.session.m, self.session.m.trace
        self.run = self.session.run(Entry(MAIN, alternatives=alternatives))

    def __getitem__(self, name):
        return self.session.top.cells[name]

    def graph(self, name):
        """The nodes that a variable's tensors may hang on."""
        return above(*self.state.nodes(self[name]))

    def operations(self, name):
        return {node.op for node in self.graph(name) if node.kind in ("op", "layer")}

    def events(self, kind):
        return [event for event in self.trace.events if type(event) is kind]

    @property
    def lines(self):
        """Those of the statements that ran."""
        return {statement.lineno for statement in self.trace.executed}


def report_on(source, **modules):
    unsaved = documents(source, **modules)
    settings = SettingsFinder(rules.names(), Overrides()).settings(MAIN)
    return survey(Discovery(dict.fromkeys(unsaved, settings)), unsaved=unsaved).report
