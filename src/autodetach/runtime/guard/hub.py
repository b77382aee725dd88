"""Holds back uploads to the Hugging Face Hub, and lets downloads through."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .patching import Function, Hook, Patches, argument, wrap
from .refusal import refuse

_COMMITS = (
    "create_commit",
    "delete_file",
    "delete_files",
    "delete_folder",
    "upload_file",
    "upload_folder",
)
_WITHOUT_RESULT = (
    "batch_bucket_files",
    "create_branch",
    "create_tag",
    "delete_branch",
    "delete_repo",
    "delete_tag",
    "move_repo",
    "preupload_lfs_files",
    "super_squash_history",
    "update_repo_settings",
    "update_repo_visibility",
    "upload_large_folder",
)
_READING_POSTS = ("/paths-info", "/validate-yaml")


def hold_back(patches: Patches, scratch: str) -> None:
    """The usual calls seem to succeed, so that training goes on. Any other change stops the run."""

    def send(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        from urllib.parse import urlsplit

        request = argument(args, kwargs, 0, "request", None)
        path = urlsplit(str(request.url)).path
        reads = request.method in ("GET", "HEAD") or any(part in path for part in _READING_POSTS)
        if "xet-write-token" in path or (not reads and ("/api/" in path or ".git/" in path)):
            refuse(scratch, f"send {request.method} {path} to the Hugging Face Hub")
        return original(*args, **kwargs)

    def watched_session(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        session = original(*args, **kwargs)
        if "send" not in vars(session):
            wrap(session, "send", send)
        return session

    patches.on_import("huggingface_hub.hf_api", _pretend)
    patches.wrap("huggingface_hub.utils._http", "get_session", watched_session)


def _pretend(module: ModuleType) -> None:
    def address(args: list[Any], kwargs: dict[str, Any]) -> str:
        name, kind = argument(args, kwargs, 1, "repo_id", "repo"), kwargs.get("repo_type")
        prefix = f"{kind}s/" if kind in ("dataset", "space") else ""
        return f"{args[0].endpoint}/{prefix}{name if '/' in name else 'held-back/' + name}"

    def repository(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return module.RepoUrl(address(args, kwargs), endpoint=args[0].endpoint)

    def commit(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        fields = {"commit_message": "", "commit_description": "", "oid": "0" * 40}
        if "_endpoint" in module.CommitInfo.__dataclass_fields__:
            fields["_endpoint"] = args[0].endpoint
        url = f"{address(args[:1], kwargs)}/commit/{fields['oid']}"
        info = module.CommitInfo(commit_url=url, **fields)
        return args[0].run_as_future(lambda: info) if kwargs.get("run_as_future") else info

    hooks: dict[str, Hook] = {"create_repo": repository, **dict.fromkeys(_COMMITS, commit)}
    hooks.update(dict.fromkeys(_WITHOUT_RESULT, lambda original, args, kwargs: None))
    for name, hook in hooks.items():
        wrap(module.HfApi, name, hook)
        if shared := getattr(getattr(module, name, None), "__self__", None):
            setattr(module, name, getattr(shared, name))  # the function is a bound method
