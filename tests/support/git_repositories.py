"""Real repositories to migrate, and a git server on this machine's loopback to hold some."""

import base64
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.command_line import run, save

LOGIN = "deploy:s3cr3t-token"


def git(folder, *arguments, given=None):
    command = ["git", "-C", str(folder), *arguments]
    return subprocess.run(command, input=given, check=True, capture_output=True).stdout.decode()


def commit(folder, files):
    for name, contents in files.items():
        save(f"{folder}/{name}", contents)
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--message", "Change")


def checkout(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    commit(folder, files)
    return Path(folder).resolve()


def remote(name, files):
    """`remotes/NAME.git`, which is the origin of a checkout at `NAME`."""
    bare = Path(f"remotes/{name}.git").resolve()
    git(".", "clone", "--quiet", "--bare", str(checkout(name, files)), str(bare))
    git(name, "remote", "add", "origin", str(bare))
    return bare


def migrate(*arguments):
    """The run, and the entries of its report by name."""
    result = run("migrate", "--out", "out", *map(str, arguments))
    assert Path("out/report.json").exists(), result.err
    report = json.loads(Path("out/report.json").read_text())
    return result, {entry["name"]: entry for entry in report["repositories"]}


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        server = self.server
        if server.hangs_on and server.hangs_on in self.path:
            server.hanging.set()
            self.rfile.read()
            server.hung_up.set()
            return
        if self.headers["Authorization"] != f"Basic {base64.b64encode(LOGIN.encode()).decode()}":
            self.wfile.write(b"HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm=git\r\n\r\n")
            return
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": str(Path("remotes").resolve()),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "deploy",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = subprocess.run(
            ["git", "http-backend"], input=body, env=os.environ | request, capture_output=True
        ).stdout
        status = b"404 No" if answer.startswith(b"Status: 404") else b"200 OK"
        self.wfile.write(b"HTTP/1.0 " + status + b"\r\n" + answer)

    do_GET = do_POST = serve

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Serves `remotes/` to `LOGIN`, and never answers a request whose path holds `hangs_on`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hangs_on, server.hanging, server.hung_up = None, threading.Event(), threading.Event()
        server.public = f"http://127.0.0.1:{server.server_port}"
        server.private = server.public.replace("//", f"//{LOGIN}@")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
