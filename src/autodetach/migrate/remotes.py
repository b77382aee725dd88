"""Pushing one commit to a repository's remote, and nothing that lies behind or beside it."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from autodetach.migrate import urls
from autodetach.migrate.branches import reference
from autodetach.migrate.git import UNCLEAR_URL, Failure, Git

_ALIAS = "autodetach-push:"


@dataclass(frozen=True)
class Remote:
    """A push to `name` goes to all of `push_urls`, which need not be where it is fetched from."""

    git: Git
    name: str
    push_urls: tuple[str, ...]

    @classmethod
    def of(cls, git: Git) -> Remote:
        """Raises Failure."""
        names = git.line("remote").splitlines()
        if "origin" not in names and len(names) != 1:
            raise Failure("the branch was not pushed: there is no remote called origin")
        name = "origin" if "origin" in names else names[0]
        found = tuple(git.line("remote", "get-url", "--push", "--all", "--", name).splitlines())
        if not all(map(urls.is_clear, found)):
            raise Failure(f"the remote {name}: {UNCLEAR_URL}")
        return cls(replace(git, other_urls=found), name, found)

    def require(self, base: str, scratch: Path) -> None:
        """Raises Failure if a branch from `base` would publish commits that the remote lacks."""
        fetched_from = self.git.line("remote", "get-url", "--", self.name)
        for url in self.push_urls:
            git, source = self.git, self.name
            if url != fetched_from:  # by an alias, as `insteadOf` must not rewrite it once more
                git, source = git.configured(f"url.{url}.insteadOf", _ALIAS), _ALIAS
            if not _has(git, source, base, scratch):
                raise Failure(
                    f"HEAD has commits that {urls.public(url)} lacks, and the branch would publish"
                    " them; push them first, check out a commit that it has, or name its URL"
                )

    def push(self, commit: str, branch: str) -> str:
        """Make `branch` on the remote if it lacks it, and return its URL. Raises Failure."""
        git = self.git.configured("push.pushOption", "")  # such options open and merge requests
        flags = ("--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        what = ("--", self.name, f"{commit}:{reference(branch)}")
        # Even without force, git would move a remote's branch that is merely behind ours.
        with git.start("push", "--dry-run", "--porcelain", *flags, *what) as trial:
            out, err = trial.communicate()
        verdicts = {line[:1] for line in out.splitlines() if line[1:2] == b"\t"}
        if verdicts - {b"*", b"="}:  # new, and up to date
            left = "already exists on the remote, and was left as it is"
            raise Failure(f"the branch {branch} {left}")
        if trial.returncode:
            raise Failure(git.cause("push", err))
        git.run("push", "--quiet", *flags, *what)
        return urls.public(self.push_urls[0])


def _has(git: Git, source: str, commit: str, scratch: Path) -> bool:
    """The remote itself is asked: `origin/main` may still hold what was since removed there."""
    listed = git.line("ls-remote", "--", source, "HEAD", "refs/heads/*", "refs/tags/*")
    tips = {line.split("\t")[0] for line in listed.splitlines()}
    if _reaches(git, tips, commit):
        return True
    if not tips:
        return False
    # It may have moved on. What is fetched to learn that stays out of the user's repository.
    objects = scratch / "objects"
    (objects / "info").mkdir(parents=True, exist_ok=True)
    own = git.line("rev-parse", "--path-format=absolute", "--git-path", "objects")
    (objects / "info/alternates").write_bytes(os.fsencode(f"{own}\n"))
    git = replace(git, environment={**git.environment, "GIT_OBJECT_DIRECTORY": str(objects)})
    names = [line.split("\t")[1] for line in listed.splitlines() if not line.endswith("^{}")]
    flags = ("--quiet", "--no-tags", "--no-prune", "--refmap=", "--recurse-submodules=no")
    wanted = os.fsencode("\n".join(names) + "\n")
    git.run("fetch", *flags, "--no-write-fetch-head", "--stdin", "--", source, given=wanted)
    return _reaches(git, tips, commit)


def _reaches(git: Git, tips: set[str], commit: str) -> bool:
    asked = "".join([f"{commit}\n", *(f"^{tip}\n" for tip in tips)]).encode()
    return not git.line("rev-list", "--max-count=1", "--ignore-missing", "--stdin", given=asked)
