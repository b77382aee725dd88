from pathlib import Path

import pytest
from support.command_line import save
from support.git_repositories import checkout, commit, contents, git, migrate, remote
from support.saved_files import LEAK, MENDED

HOOKS = [
    *("pre-commit", "commit-msg", "post-commit", "post-checkout", "pre-push"),
    *("reference-transaction", "post-index-change"),
]


def test_the_commit_is_made_from_head_and_a_dirty_checkout_stays_as_it_is():
    save("a/my runs/train.py", LEAK).chmod(0o755)
    checkout("a", {"data.bin": b"\0\1", "notes.txt": "one"})
    save("a/notes.txt", "staged")
    git("a", "add", "notes.txt")
    save("a/my runs/train.py", f"# half done\n{LEAK}")
    save("a/untracked.py", LEAK)
    before = contents("a")

    result, entries = migrate("a", "--branch", "fix/graphs")

    after = contents("a")
    assert {path: after[path] for path in before} == before  # the index and HEAD among them
    assert {path.parts[1] for path in after.keys() - before.keys()} == {".git"}
    assert (result.status, entries["a"]["status"]) == (1, "committed")
    made, parent = git("a", "rev-parse", "fix/graphs", "fix/graphs^").split()
    assert (entries["a"]["commit"], parent) == (made, git("a", "rev-parse", "HEAD").strip())
    assert git("a", "diff", "--name-status", parent, made) == "M\tmy runs/train.py\n"
    assert git("a", "ls-tree", made, "my runs/train.py").startswith("100755")
    assert git("a", "show", f"{made}:my runs/train.py") == MENDED
    author, *message = git("a", "log", "-1", "--format=%an %B", made).split()
    assert author == "Tester"
    (rewrite,) = entries["a"]["rewrites"]
    for words in ("my runs/train.py:9:5 loss-accumulation", rewrite["title"][1:], rewrite["note"]):
        assert words in " ".join(message)


def test_a_url_gets_its_branch_in_the_clone_and_then_on_the_remote():
    bare = remote("a", {"train.py": LEAK})
    _, entries = migrate(bare.as_uri(), "--branch", "fix")
    made = entries["a"]["commit"]
    assert git(Path("out", entries["a"]["clone"]), "show", "fix:train.py") == MENDED
    assert git(bare, "branch", "--list", "fix") == ""

    result, entries = migrate(bare.as_uri(), "--branch", "fix", "--push")
    assert (result.status, entries["a"]["status"]) == (1, "pushed")
    assert git(bare, "rev-parse", "fix").strip() == made
    assert git(bare, "show", "main:train.py") == LEAK


def test_a_checkout_pushes_that_branch_and_nothing_else():
    bare = remote("a", {"train.py": LEAK})
    git("a", "tag", "--annotate", "--message", "private", "v1")
    git("a", "config", "push.followTags", "true")
    _, entries = migrate("a", "--branch", "fix", "--push")
    assert entries["a"]["pushed_to"] == str(bare)
    refs = git(bare, "for-each-ref", "--format=%(refname)").split()
    assert refs == ["refs/heads/fix", "refs/heads/main"]


@pytest.mark.parametrize("branch", ["fix", "main"])
def test_an_existing_branch_is_left_alone_and_the_patch_is_still_made(branch):
    checkout("a", {"train.py": LEAK})
    git("a", "branch", "fix")
    before = git("a", "for-each-ref")
    result, entries = migrate("a", "--branch", branch)
    assert (result.status, git("a", "for-each-ref")) == (2, before)
    assert "already exists" in entries["a"]["cause"]
    git("a", "apply", "--check", "../out/patches/a.patch")


@pytest.mark.parametrize("ahead", [False, True])
@pytest.mark.parametrize("by_url", [False, True])
def test_a_remotes_branch_is_never_moved_not_even_forward(ahead, by_url):
    bare = remote("a", {"train.py": LEAK})
    if ahead:
        commit("a", {"theirs.txt": "work"})
    git("a", "push", "origin", "HEAD:refs/heads/fix")
    git("a", "reset", "--hard", git(bare, "rev-parse", "main").strip())
    before = git(bare, "for-each-ref")
    result, entries = migrate(bare.as_uri() if by_url else "a", "--branch", "fix", "--push")
    assert (result.status, git(bare, "for-each-ref")) == (2, before)
    assert "already exists on the remote" in entries["a"]["cause"]


def test_a_push_that_the_remote_refuses_is_tried_again_by_the_next_run():
    bare = remote("a", {"train.py": LEAK})
    guard = save(f"{bare}/hooks/pre-receive", "#!/bin/sh\necho frozen for the release\nexit 1\n")
    guard.chmod(0o755)
    result, entries = migrate("a", "--branch", "fix", "--push")
    assert result.status == 2
    assert "frozen for the release" in entries["a"]["cause"]
    guard.unlink()
    assert migrate("a", "--branch", "fix", "--push")[1]["a"]["status"] == "pushed"
    assert git(bare, "rev-parse", "fix").strip() == entries["a"]["commit"]


def test_no_hook_filter_or_module_of_a_repository_runs(tmp_path):
    ran = tmp_path / "ran"
    module = f"open({str(ran)!r}, 'w')\n"
    files = dict.fromkeys(["setup.py", "pathspec.py", "libcst.py", "sitecustomize.py"], module)
    files |= {"train.py": module + LEAK, ".gitattributes": "*.py filter=own diff=own\n"}
    bare = remote("a", files)
    script = f"#!/bin/sh\ntouch '{ran}'\n"
    for hook in HOOKS:
        save(f"a/.git/hooks/{hook}", script).chmod(0o755)
    for key in ("filter.own.clean", "filter.own.smudge", "diff.own.textconv", "core.fsmonitor"):
        git(".", "config", "--global", key, str(tmp_path / "a/.git/hooks/pre-commit"))
    assert migrate("a", "--branch", "one", "--push")[1]["a"]["status"] == "pushed"
    assert migrate(bare.as_uri(), "--branch", "two", "--push")[1]["a"]["status"] == "pushed"
    assert not ran.exists()


def test_a_folder_inside_a_checkout_gets_a_patch_but_no_branch():
    checkout("a", {"sub/train.py": LEAK})
    _, entries = migrate("a/sub", "--branch", "fix")
    assert (entries["sub"]["status"], git("a", "branch", "--list", "fix")) == ("patched", "")
    assert "no branch was made" in entries["sub"]["warnings"][0]
    git("a/sub", "apply", "../../out/patches/sub.patch")
    assert Path("a/sub/train.py").read_text() == MENDED


def test_a_linked_worktree_with_a_detached_head():
    checkout("a", {"train.py": LEAK})
    git("a", "worktree", "add", "--detach", "../b")
    migrate("b", "--branch", "fix")
    assert git("a", "show", "fix:train.py") == MENDED


def test_without_an_identity_the_commit_is_autodetachs():
    checkout("a", {"train.py": LEAK})
    save("gitconfig", "[user]\nuseConfigOnly = true\n")
    migrate("a", "--branch", "fix")
    assert git("a", "log", "-1", "--format=%an %cn", "fix") == "autodetach autodetach\n"


def test_gits_own_variables_do_not_redirect_the_commit(monkeypatch):
    checkout("a", {"train.py": LEAK})
    other = checkout("other", {"train.py": LEAK})
    with monkeypatch.context() as inside:
        inside.setenv("GIT_DIR", str(other / ".git"))
        migrate("a", "--branch", "fix")
    assert git("a", "show", "fix:train.py") == MENDED
    assert git(other, "branch", "--list", "fix") == ""
