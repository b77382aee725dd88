"""The settings that hold for a file: `[tool.autodetach]`, with the caller's choices on top."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from autodetach.source.text import SourceError, reason

KEYS = ("select", "ignore", "exclude", "accumulate", "unsafe-fixes", "safe-only")


class SettingsError(SourceError):
    """A `pyproject.toml` has settings that cannot be followed."""


@dataclass(frozen=True)
class Settings:
    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    accumulate: Literal["item", "detach"] = "item"
    fixes: Literal["safe", "review", "unproven"] = "review"  # the least safe level applied unasked

    def enables(self, rule: str) -> bool:
        return rule not in self.ignore and (self.select is None or rule in self.select)


@dataclass(frozen=True)
class Overrides:
    """Choices made on the command line or in a call. None leaves a setting as the file has it."""

    select: frozenset[str] | None = None
    ignore: frozenset[str] = frozenset()
    accumulate: Literal["item", "detach"] | None = None
    fixes: Literal["safe", "review", "unproven"] | None = None

    def over(self, settings: Settings) -> Settings:
        if self.select is not None:
            settings = replace(settings, select=self.select, ignore=frozenset())
        return replace(
            settings,
            ignore=settings.ignore | self.ignore,
            accumulate=self.accumulate or settings.accumulate,
            fixes=self.fixes or settings.fixes,
        )


@dataclass(frozen=True)
class Table:
    """One `[tool.autodetach]`. Its `exclude` patterns are relative to `folder`."""

    settings: Settings
    folder: Path
    exclude: tuple[str, ...] = ()


@dataclass
class SettingsFinder:
    """Finds the nearest table, reading each `pyproject.toml` once. Make a new one for each run."""

    rules: Collection[str]
    overrides: Overrides = field(default_factory=Overrides)
    top: Path | None = None  # the last folder to look in
    _tables: dict[Path, Table] = field(default_factory=dict, init=False)

    def settings(self, path: Path) -> Settings:
        """The settings for the file at the absolute `path`. Raises SettingsError."""
        return self.table(path.parent).settings

    def table(self, folder: Path) -> Table:
        """The table that governs the absolute `folder`. Raises SettingsError."""
        if folder not in self._tables:
            if own := _read(folder / "pyproject.toml", self.rules):
                table = replace(own, settings=self.overrides.over(own.settings))
            elif folder in (folder.parent, self.top):
                table = Table(self.overrides.over(Settings()), folder)
            else:
                table = self.table(folder.parent)
            self._tables[folder] = table
        return self._tables[folder]


def known_rules(names: Iterable[str], rules: Collection[str]) -> frozenset[str]:
    """`names` as a set. Raises ValueError, with a suggestion, for one that is not in `rules`."""
    chosen = frozenset(names)
    for name in sorted(chosen):
        if name not in rules:
            raise ValueError(unknown("rule", name, rules))
    return chosen


def unknown(kind: str, word: str, choices: Collection[str]) -> str:
    """Says that `word` is none of `choices`, and which was probably meant."""
    close = get_close_matches(word.lower(), choices, n=1)
    close = close or [choice for choice in choices if word.lower() in choice.split("-")]
    hint = f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(choices)}"
    return f"unknown {kind} `{word}`; {hint}"


def _read(path: Path, rules: Collection[str]) -> Table | None:
    try:
        data = path.read_bytes() if path.is_file() else b""
    except OSError as error:
        raise SettingsError(path, f"cannot be read: {reason(error)}") from None
    if b"autodetach" not in data:
        return None  # another tool's file, which may be as broken as it likes
    import tomllib

    try:
        contents = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise SettingsError(path, f"not valid TOML: {error}") from None
    match contents:
        case {"tool": {"autodetach": table}}:
            try:
                return _table(table, path.parent, rules)
            except ValueError as error:
                raise SettingsError(path, f"[tool.autodetach]: {error}") from None
    return None


def _table(table: object, folder: Path, rules: Collection[str]) -> Table:
    if not isinstance(table, dict):
        raise ValueError("must be a table")
    if table.get("unsafe-fixes") is True and table.get("safe-only") is True:
        raise ValueError("`unsafe-fixes` and `safe-only` cannot both be true")
    settings = Settings()
    exclude: tuple[str, ...] = ()
    for key, value in table.items():
        match key, value:
            case "select", _:
                settings = replace(settings, select=known_rules(_strings(key, value), rules))
            case "ignore", _:
                settings = replace(settings, ignore=known_rules(_strings(key, value), rules))
            case "exclude", _:
                exclude = _strings(key, value)
            case "accumulate", "item" | "detach":
                settings = replace(settings, accumulate=value)
            case "accumulate", _:
                raise ValueError(unknown("`accumulate` value", str(value), ("item", "detach")))
            case "unsafe-fixes", True:
                settings = replace(settings, fixes="unproven")
            case "safe-only", True:
                settings = replace(settings, fixes="safe")
            case "unsafe-fixes" | "safe-only", _:
                if value is not False:
                    raise ValueError(f"`{key}` must be true or false")
            case _:
                raise ValueError(unknown("key", key, KEYS))
    return Table(settings, folder, exclude)


def _strings(key: str, value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"`{key}` must be a list of strings")
    return tuple(value)
