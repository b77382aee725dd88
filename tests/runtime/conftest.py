import http.server
import json
import os
import socket
import subprocess
import sys
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

OVERLAY_TEST = """mount -t tmpfs t "$PWD"; cd "$PWD"; mkdir l u w
mount -t overlay -o lowerdir=l,upperdir=u,workdir=w,userxattr o l"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@cache
def has_overlays():
    words = ["sh", "-c", 'unshare -Urm sh -ec "$0"', OVERLAY_TEST]
    return sys.platform == "linux" and not subprocess.run(words, capture_output=True).returncode


@dataclass(frozen=True)
class Result:
    status: int
    out: str
    err: str

    @property
    def printed(self):
        """The lines of the program's own output."""
        return [line[4:] for line in self.err.splitlines() if line.startswith("  | ")]


@dataclass(frozen=True)
class System:
    """Runs autodetach in a new process, behind `prefix`."""

    prefix: tuple[str, ...] = ()

    def command(self, *arguments):
        return [*self.prefix, sys.executable, "-m", "autodetach", *arguments]

    def run(self, *arguments):
        done = subprocess.run(self.command(*arguments), capture_output=True, text=True)
        return Result(done.returncode, done.stdout, done.stderr)

    def trace(self, source, *flags, python=(sys.executable,)):
        Path("train.py").write_text(source)
        return self.run("trace", "--verbose", *flags, "--", *python, "train.py")

    def after(self, script):
        """The same, once a shell script has run as root of a namespace with mounts of its own."""
        return System(("unshare", "-Urm", "sh", "-ec", f'{script}\nexec "$@"', "sh"))


@pytest.fixture
def host():
    return System()


@pytest.fixture
def overlay():
    if not has_overlays():
        pytest.skip("this system offers no overlay in a user namespace")
    return System()


@pytest.fixture
def redirection():
    """A process without a mapped user id can make no user namespace, as in many containers."""
    return System(("unshare", "--user") if has_overlays() else ())


@pytest.fixture(params=["overlay", "redirection"])
def system(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def files(tmp_path):
    """Gives all that can be told of the test's files, but for the script."""

    def describe(path):
        found = path.lstat()
        contents = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return contents, found.st_mode, not path.is_dir() and found.st_mtime_ns

    return lambda: {p: describe(p) for p in tmp_path.rglob("*") if p.name != "train.py"}


class Line:
    """A connection from the program, which closes only once all its processes have ended."""

    def __init__(self, server):
        self.server, self.stream = server, None
        self.opening = (
            f"import os, socket, time\nline = socket.create_connection({server.getsockname()})\n"
        )

    def _stream(self):
        if not self.stream:
            with self.server.accept()[0] as connection:
                connection.settimeout(120)
                self.stream = connection.makefile()
        return self.stream

    def next(self):
        return self._stream().readline().rstrip("\n")

    def rest(self):
        with self._stream() as stream:
            return stream.read()


@pytest.fixture
def line():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(120)
        yield Line(server)


class StandIn(http.server.BaseHTTPRequestHandler):
    """Notes each request. It answers from `server.answers`, by the end of the path, or with 400."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        self.server.requests.append((self.command, path))
        body = next((v for end, v in self.server.answers.items() if path.endswith(end)), None)
        data = body if isinstance(body, bytes) else json.dumps(body or {}).encode()
        self.send_response(400 if body is None else 200)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", '"1234"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service(monkeypatch):
    """A local stand-in for a tracker or the Hub. As the proxy, it keeps requests local."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.requests, server.answers = [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, server.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
