"""Servers on loopback that behave as a test tells them to: a mirror of downloads, and an adb server."""

import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from edgeemulator.runtime import runtime_lock


@contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class Mirror(ThreadingHTTPServer):
    """Serves `files`, by path. `cut_after` breaks off the next answer after that many bytes."""

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _MirrorHandler)
        self.files = files
        self.requests = []
        self.cut_after = None
        self.url = f"http://127.0.0.1:{self.server_port}"


class _MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = unquote(self.path.lstrip("/"))
        self.server.requests.append(name)
        if name not in self.server.files:
            self.send_error(404)
            return
        content = self.server.files[name]
        content = content.read_bytes() if isinstance(content, Path) else content
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Type", "text/html" if name.endswith("/") else "application/octet-stream")
        self.end_headers()
        cut_after, self.server.cut_after = self.server.cut_after, None
        self.wfile.write(content[:cut_after])

    def log_message(self, *_):
        pass


def remote_lock(target, publisher):
    """The virtual phones' lock, with its addresses at `publisher`. Returns its path, and the archives by name."""
    source = runtime_lock()
    lock = json.loads(source.read_bytes())
    for artifact in lock["artifacts"]:
        artifact["url"] = f"{publisher}/{artifact['file']}"
    target.write_text(json.dumps(lock))
    return target, {artifact["file"]: source.with_name(artifact["file"]) for artifact in lock["artifacts"]}


class ScriptedAdbServer(socketserver.ThreadingTCPServer):
    """Answers a request in `answers` with OKAY and that text, and one in `refusals` with FAIL."""

    daemon_threads = True

    def __init__(self, listing="", answers=None, refusals=None):
        super().__init__(("127.0.0.1", 0), _AdbHandler)
        self.answers = {"host:devices-l": listing, "host:version": "0029", **(answers or {})}
        self.refusals = refusals or {}
        self.port = self.server_address[1]


class _AdbHandler(socketserver.StreamRequestHandler):
    def handle(self):
        request = self.rfile.read(int(self.rfile.read(4), 16)).decode()
        is_known = request in self.server.answers
        text = (self.server.answers if is_known else self.server.refusals).get(
            request, "unknown host service"
        )
        self.wfile.write(b"%s%04x%s" % (b"OKAY" if is_known else b"FAIL", len(text.encode()), text.encode()))


@contextmanager
def scripted_adb(monkeypatch, *arguments, **keywords):
    with serving(ScriptedAdbServer(*arguments, **keywords)) as server:
        monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:127.0.0.1:{server.port}")
        yield server
