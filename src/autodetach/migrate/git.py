"""Running git so that it asks no questions and runs no hooks."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from autodetach.migrate import urls

_CONFIG = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "i18n.commitEncoding=UTF-8",
    "maintenance.auto=false",
    "protocol.ext.allow=never",
)
_UNATTENDED = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LC_ALL": "C",
}
# Replacements and grafts are local, and would put other files or parents in a commit's place.
_AS_STORED = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": f"{os.devnull}/none"}
# Set when autodetach itself is started by git, and about another repository.
_INHERITED = frozenset(
    {
        *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
        *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE"),
    }
)
_WANTS_LOGIN = ("terminal prompts disabled", "Authentication failed", "Permission denied (")
_LINES_KEPT = 6

UNCLEAR_URL = (
    "it is not clear where the login in its URL ends; in a login write / as %2F, ? as %3F and"
    " # as %23, and in a path write @ as %40"
)


class Failure(Exception):
    """A repository cannot be done. The message is its cause, fit for the report."""


@dataclass(frozen=True)
class Git:
    """git in one repository. `url` is that of its remote, with any credentials.

    Those of `other_urls` are only kept out of messages.
    """

    place: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    url: str = field(default="", repr=False)
    other_urls: tuple[str, ...] = field(default=(), repr=False)
    settings: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def in_checkout(cls, folder: Path) -> Git:
        # A damaged `.git` must not lead git on to a repository further up.
        return cls(("-C", str(folder)), {"GIT_CEILING_DIRECTORIES": str(folder.parent)})

    @classmethod
    def in_clone(cls, folder: Path, url: str) -> Git:
        return cls((f"--git-dir={folder}",), url=url)

    def configured(self, key: str, value: str) -> Git:
        return replace(self, settings=(*self.settings, (key, value)))

    def run(self, *arguments: str, given: bytes = b"", **variables: str) -> bytes:
        """The command's output. Raises Failure."""
        with self.start(*arguments, **variables) as process:
            out, err = process.communicate(given)
        if process.returncode:
            raise Failure(self.cause(arguments[0], err))
        return out

    def line(self, *arguments: str, given: bytes = b"", **variables: str) -> str:
        return os.fsdecode(self.run(*arguments, given=given, **variables)).strip()

    def commit(self, revision: str) -> str | None:
        """The commit that `revision` names, if there is one. Raises Failure."""
        asked = os.fsencode(f"{revision}^{{commit}}\n")
        answer = self.line("cat-file", "--batch-check=%(objectname)", given=asked)
        return None if " " in answer else answer

    def start(self, *arguments: str, **variables: str) -> subprocess.Popen[bytes]:
        inherited = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        inherited |= _UNATTENDED | _AS_STORED
        config = [word for setting in _CONFIG for word in ("-c", setting)]
        return subprocess.Popen(
            ["git", *config, *self.place, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**inherited, **self.environment, **self._settings(), **variables},
        )

    def cause(self, command: str, stderr: bytes) -> str:
        said = urls.scrubbed(stderr.decode(errors="replace"), self.url, *self.other_urls)
        lines = [line.removeprefix("fatal: ").strip() for line in said.splitlines()]
        kept = [line for line in lines if line and not line.startswith(("hint:", "warning:"))]
        words = f"git {command} failed: {' '.join(kept[:_LINES_KEPT])}"
        if any(sign in said for sign in _WANTS_LOGIN):
            return f"it asks for a password or a key; {words}"
        return words

    def _settings(self) -> dict[str, str]:
        """git is given the public URL, so that no clone's `config` holds the credentials."""
        settings = list(self.settings)
        if urls.public(self.url) != self.url:
            settings.append((f"url.{self.url}.insteadOf", urls.public(self.url)))
        if urls.has_password(self.url):
            settings.append(("credential.helper", ""))  # a helper would store it
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(count + len(settings))}
        for number, (key, value) in enumerate(settings, count):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables
