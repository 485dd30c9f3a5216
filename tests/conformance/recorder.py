"""A proxy in front of the local workspace that keeps each statement and each uploaded file."""

import http.client
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

FILES_API = "/api/2.0/fs/files/"


class Recorder(ThreadingHTTPServer):
    def __init__(self, workspace_url, folder):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.workspace = urlsplit(workspace_url).netloc
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Has a copy of `/Volumes/...` as `Volumes/...`, from which nothing is ever deleted.
        self.folder = folder
        self.statements = []

    def note(self, method, path, body):
        if method == "PUT" and path.startswith(FILES_API):
            copy = self.folder / unquote(path.removeprefix(FILES_API))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(body)
        elif method == "POST" and path.rstrip("/") == "/api/2.0/sql/statements":
            self.statements.append(json.loads(body)["statement"])


class Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.note(self.command, urlsplit(self.path).path, body)
        connection = http.client.HTTPConnection(self.server.workspace)
        connection.request(self.command, self.path, body, dict(self.headers))
        with connection.getresponse() as reply:
            content = reply.read()
        connection.close()
        self.send_response_only(reply.status)
        for name, value in reply.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward

    def log_message(self, *_):
        pass


@contextmanager
def recording(workspace_url, folder):
    with Recorder(workspace_url, folder) as recorder:
        threading.Thread(target=recorder.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()
