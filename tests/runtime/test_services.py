"""Trackers and the Hugging Face Hub, each against a local stand-in."""

import subprocess
import sys
from pathlib import Path

import pytest
from support.command_line import save


@pytest.fixture
def hub(service, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("HF_ENDPOINT", service.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_TOKEN", "stand-in")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    return service


def changes(service):
    return [request for request in service.requests if request[0] not in ("GET", "HEAD")]


def test_the_hub_gives_downloads_and_gets_no_uploads(system, hub, files):
    hub.answers["/team/base/resolve/main/config.json"] = b"downloaded"
    source = """\
import huggingface_hub as hub
path = hub.hf_hub_download("team/base", "config.json")
print(open(path).read())
name = hub.create_repo("team/model", exist_ok=True).repo_id
hub.upload_file(path_or_fileobj=path, path_in_repo="config.json", repo_id=name)
api = hub.HfApi()
job = api.upload_folder(repo_id=name, folder_path=".", run_as_future=True)
api.create_tag(name, tag="v1")
api.delete_file("old.pt", name)
print(name, len(job.result().oid))
"""
    result = system.trace(source)
    assert result.printed[-2:] == ["downloaded", "team/model 40"], result.err
    assert (changes(hub), files()) == ([], {})


def test_another_change_on_the_hub_stops_the_run(host, hub):
    source = "import huggingface_hub\nhuggingface_hub.restart_space('team/demo')\n"
    result = host.trace(source)
    assert "train.py:2, as it was about to send POST /api/spaces/team/demo/restart" in result.err
    assert (result.status, changes(hub)) == (2, [])
    host.trace(source, "--allow-side-effects")
    assert changes(hub) == [("POST", "/api/spaces/team/demo/restart")]


def test_git_fetches_but_does_not_push(overlay, hub):
    commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a"
    subprocess.run(f"git init -q . && {commit}", shell=True, check=True)
    overlay.trace(
        f"import os\nos.system('git fetch {hub.url}/read; git push {hub.url}/write HEAD')"
    )
    assert {path.split("/")[1] for _, path in hub.requests} == {"read"}


def test_wandb_is_off_even_where_the_program_asks_for_it(system, service, files, monkeypatch):
    monkeypatch.setenv("WANDB_BASE_URL", service.url)
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    source = """\
import wandb
for options in ({}, {"mode": "online"}):
    with wandb.init(project="team", config={"rate": 2}, **options) as run:
        run.log({"loss": 1})
        print(run.config.rate, run.disabled)
"""
    result = system.trace(source)
    assert result.printed[-2:] == ["2 True"] * 2, result.err
    assert (service.requests, files()) == ([], {})


def test_mlflow_logs_to_scratch_and_downloads_from_its_server(system, service, monkeypatch):
    weights = save("registered/weights", "trained").resolve()
    service.answers["/model-versions/get-download-uri"] = {"artifact_uri": weights.parent.as_uri()}
    service.answers["/registered-models/get"] = {"registered_model": {"name": "base"}}
    monkeypatch.setenv("MLFLOW_TRACKING_URI", service.url)
    monkeypatch.setenv("MLFLOW_RUN_ID", "1" * 32)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    source = f"""\
import mlflow
start = open(mlflow.artifacts.download_artifacts("models:/base/1/weights", dst_path="base")).read()
for name in ("by variable", "by call"):
    mlflow.set_experiment(name)
    with mlflow.start_run() as run:
        mlflow.log_metric("loss", 1)
        mlflow.log_artifact("train.py")
    mlflow.set_tracking_uri("{service.url}")
print(start, mlflow.MlflowClient("{service.url}").get_run(run.info.run_id).data.metrics)
"""
    result = system.trace(source)
    assert result.printed[-1] == "trained {'loss': 1.0}", result.err
    assert changes(service) == []
    assert not Path("base").exists()


def test_a_child_with_an_environment_of_its_own_has_the_trackers_off(host):
    names = ("WANDB_MODE", "COMET_AUTO_LOG_DISABLE", "COMET_START_ONLINE", "NEPTUNE_MODE")
    save("child.py", f"import os\nprint(*map(os.getenv, {names}))")
    words = [sys.executable, "child.py"]
    source = f"import subprocess\nsubprocess.run({words}, env={{'NEPTUNE_MODE': 'async'}})"
    assert host.trace(source).printed == ["disabled 1 0 offline"]
