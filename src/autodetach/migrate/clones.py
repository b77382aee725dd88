"""A remote's HEAD, brought here. A clone is bare, so that no checkout runs a filter."""

from __future__ import annotations

import re
from pathlib import Path

from autodetach.migrate import urls
from autodetach.migrate.git import UNCLEAR_URL, Failure, Git

_FETCHED = "refs/autodetach/head"


def remote_head(url: str) -> str | None:
    """The commit at the remote's HEAD, learned without fetching it. Raises Failure."""
    lines = Git(url=url).line("ls-remote", "--", _checked(url), "HEAD").splitlines()
    return next((line.split()[0] for line in lines if line.endswith("\tHEAD")), None)


def clone(url: str, folder: Path) -> Git:
    """Raises Failure."""
    flags = ("--quiet", "--bare", "--depth=1", "--no-tags", "--template=")
    origin = ("-c", "clone.defaultRemoteName=origin")
    Git(origin, url=url).run("clone", *flags, "--", _checked(url), str(folder))
    return Git.in_clone(folder, url)


def update(url: str, folder: Path) -> Git:
    """Move an earlier clone's HEAD to the remote's, and keep its branches. Raises Failure."""
    git = Git.in_clone(folder, url)
    # FETCH_HEAD would hold the URL, with any token in its query.
    flags = ("--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head")
    git.run("fetch", *flags, "--", _checked(url), f"+HEAD:{_FETCHED}")
    git.run("update-ref", "HEAD", _FETCHED)
    return git


def _checked(url: str) -> str:
    if url.startswith("-") or re.match(r"[\w+.-]+::", url):
        raise Failure("not a git URL: it has the form of an option or of a helper's command")
    if not urls.is_clear(url):
        raise Failure(UNCLEAR_URL)
    return urls.public(url)
