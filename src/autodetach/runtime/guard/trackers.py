"""Switches experiment trackers off, or sends them to the scratch folder.

Their variables do that. An argument in the program outranks a variable, so those are replaced too.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from .patching import Function, Patches, forcing, replace

OF_REAL_RUNS = ("MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_ID")  # the scratch store has no such ids
_STORES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")
_downloading = ContextVar("downloading", default=False)


def variables(given: Mapping[str, str], scratch: str) -> dict[str, str]:
    store = _store(scratch)
    real = {
        f"AUTODETACH_{name}": given[name] for name in _STORES if given.get(name, store) != store
    }
    return {
        "WANDB_MODE": "disabled",
        "WANDB_ERROR_REPORTING": "false",
        "COMET_AUTO_LOG_DISABLE": "1",
        "COMET_START_ONLINE": "0",
        "COMET_OFFLINE_DIRECTORY": os.path.join(scratch, "comet"),
        "NEPTUNE_MODE": "offline",  # the one mode that both of its clients know
        "MLFLOW_ALLOW_FILE_STORE": "true",
        **dict.fromkeys(_STORES, store),
        **real,
    }


def _store(scratch: str) -> str:
    return "file:///" + os.path.join(scratch, "mlruns").replace(os.sep, "/").lstrip("/")


def switch_off(patches: Patches, scratch: str) -> None:
    def in_scratch(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not _downloading.get():
            replace(args, kwargs, 1, "store_uri", _store(scratch))
            kwargs.pop("trace_store_uri", None)
        return original(*args, **kwargs)

    patches.wrap("wandb.sdk.wandb_init", "init", forcing(mode="disabled"))
    patches.wrap("comet_ml._online", "Experiment.__init__", forcing(disabled=True))
    patches.wrap("neptune_scale.api.run", "Run.__init__", forcing(mode="disabled"))
    for name in ("Run", "Model", "ModelVersion", "Project"):
        patches.wrap("neptune", f"{name}.__init__", _neptune)
    for module, registry in (
        ("_tracking_service", "TrackingStoreRegistry"),
        ("_model_registry", "ModelRegistryStoreRegistry"),
    ):
        patches.wrap(f"mlflow.tracking.{module}.registry", f"{registry}.get_store", in_scratch)
    patches.wrap("mlflow.tracking.artifact_utils", "_download_artifact_from_uri", _download)
    patches.wrap("mlflow.artifacts", "download_artifacts", _download)


def _neptune(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    if kwargs.get("mode") != "read-only":
        kwargs["mode"] = "debug"
    return original(*args, **kwargs)


def _download(original: Function, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """What this run has not logged itself comes from the real MLflow store."""
    try:
        return original(*args, **kwargs)
    except Exception:
        if _downloading.get():
            raise
    ours, token = {name: os.environ.pop(name, "") for name in _STORES}, _downloading.set(True)
    for name in _STORES:
        if real := os.environ.get(f"AUTODETACH_{name}"):
            os.environ[name] = real
    try:
        return original(*args, **kwargs)
    finally:
        _downloading.reset(token)
        os.environ.update(ours)
