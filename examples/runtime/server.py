"""A small runtime for the SDKs: it runs commands, and reads and writes files, all in one directory.

Usage: POD_IP=ADDRESS python3 server.py DIRECTORY

It checks no credentials. In a cluster, the template's NetworkPolicy admits only the router.
"""

import json
import os
import signal
import subprocess
import sys
from email.parser import BytesParser
from email.policy import HTTP
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import unquote, urlsplit

PORT = 8888
# A body is held in memory.
MAX_BODY = 64 << 20


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def resolve(name: str) -> Path:
    path = Path(name.lstrip("/")).resolve()
    if not path.is_relative_to(Path.cwd()):
        raise Refusal(HTTPStatus.FORBIDDEN, "the path leaves the sandbox's directory")
    return path


def execute(command: str, timeout: float | None) -> dict[str, object]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, shell=True, stdout=pipe, stderr=pipe, process_group=0) as process:
        try:
            (stdout, stderr), timed_out = process.communicate(timeout=timeout), False
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            (stdout, stderr), timed_out = process.communicate(), True
    return {
        "stdout": stdout.decode(errors="replace"),
        "stderr": stderr.decode(errors="replace"),
        "exit_code": process.returncode,
        "timed_out": timed_out,
    }


def upload(content_type: str, body: bytes) -> dict[str, object]:
    form = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    for part in form.iter_parts():
        name, content = part.get_filename(), part.get_payload(decode=True)
        if name and isinstance(content, bytes):
            path = resolve(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            return {"message": "uploaded"}
    raise Refusal(HTTPStatus.BAD_REQUEST, "the form has no file")


def describe(path: Path) -> dict[str, object]:
    facts, kind = path.lstat(), "directory" if path.is_dir() else "file"
    return {"name": path.name, "size": facts.st_size, "type": kind, "mod_time": facts.st_mtime}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> object:
        call, _, name = urlsplit(self.path).path[1:].partition("/")
        name = unquote(name)
        match self.command, call:
            case "GET", "":
                return {"status": "ok"}
            case "POST", "execute":
                request = json.loads(self.body())
                return execute(request["command"], request.get("timeout_seconds"))
            case "POST", "upload":
                return upload(self.headers.get("Content-Type", ""), self.body())
            case "GET", "download" if resolve(name).is_file():
                return resolve(name).read_bytes()
            case "GET", "list" if resolve(name).is_dir():
                return [describe(path) for path in sorted(resolve(name).iterdir())]
            case "GET", "exists":
                return {"path": name, "exists": resolve(name).exists()}
        raise Refusal(HTTPStatus.NOT_FOUND, "not found")

    def body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.read(int(self.headers.get("Content-Length", 0)), MAX_BODY)
        body = bytearray()
        while True:
            size = int(self.rfile.readline(64).split(b";")[0], 16)
            body += self.read(size, MAX_BODY - len(body))
            self.rfile.readline(2)
            if size == 0:
                return bytes(body)

    def read(self, size: int, limit: int) -> bytes:
        if not 0 <= size <= limit:
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a body may have {MAX_BODY} bytes")
        return self.rfile.read(size)

    def respond(self) -> None:
        try:
            status, answer = HTTPStatus.OK, self.answer()
        except Refusal as refusal:
            status, answer = refusal.status, {"message": str(refusal)}
        except (KeyError, OSError, TypeError, ValueError) as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"message": f"{type(error).__name__}: {error}"}
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header(
            "Content-Type", "application/octet-stream" if content is answer else "application/json"
        )
        self.send_header("Content-Length", str(len(content)))
        if status != HTTPStatus.OK:
            # Some of the body may be unread.
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = respond


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    # A container's first process ignores a signal for which it has no handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    Server((os.environ["POD_IP"], PORT), Handler).serve_forever()
