"""The part of the Hugging Face hub's HTTP interface that downloads use, on this machine."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

COMMIT = "0" * 40


class MockHub(dict):
    """`fault(method, path)` may give a status with its headers, or "stall", for a request."""

    def __enter__(self):
        self.fault, self.requests, self.closed = lambda *_: None, [], threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.hub, self.address = self, f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def answer(self, path):
        listing = re.fullmatch(r"/api/\w+/([^/]+/[^/]+)(/revision/.*)?", path)
        file = re.fullmatch(r"(?:/datasets)?/([^/]+/[^/]+)/resolve/[^/]+/(.*)", path)
        if not (match := listing or file) or match[1] not in self:
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        folder = Path(self[match[1]])
        if listing:
            names = [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]
            about = {"id": match[1], "sha": COMMIT, "siblings": [{"rfilename": n} for n in names]}
            return 200, {}, json.dumps(about).encode()
        content = (folder / match[2]).read_bytes()
        return 200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest()}, content


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, unquote(self.path.partition("?")[0])
        hub.requests.append((self.command, path))
        if (fault := hub.fault(self.command, path)) == "stall":
            hub.closed.wait()
            return
        status, headers, content = (*fault, b"") if fault else hub.answer(path)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
