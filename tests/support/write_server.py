"""A loopback server that takes write requests, and answers them as a test says."""
import gzip
import http.server
import ssl
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic
from typing import Callable, Iterator, Optional


@dataclass
class Request:
    path: str
    headers: dict[str, str]
    body: bytes  # without gzip
    time: float = field(default_factory=monotonic)

    @cached_property
    def lines(self) -> list[str]:
        return self.body.decode().split('\n')[:-1]


@dataclass
class Reply:
    status: int = 204  # 0: never answer
    body: str = ''
    headers: dict[str, str] = field(default_factory=dict)


class WriteServer(http.server.ThreadingHTTPServer):
    def __init__(self, first_reply: Callable[[Request], Reply], always: bool) -> None:
        super().__init__(('127.0.0.1', 0), Handler)
        self.first_reply, self.always = first_reply, always
        self.requests: list[Request] = []
        self.outage: Optional[Reply] = None  # while set, it is the reply, and nothing is kept
        self.closing = threading.Event()
        self.url = f'http://127.0.0.1:{self.server_port}'

    def lines(self, start: int = 0) -> list[str]:
        return [line for request in self.requests[start:] for line in request.lines]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    server: WriteServer

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers['Content-Length']))
        if self.headers['Content-Encoding'] == 'gzip':
            body = gzip.decompress(body)
        request = Request(self.path, dict(self.headers), body)
        reply = self.server.outage
        if not reply:
            chosen = self.server.always or not self.server.requests
            reply = self.server.first_reply(request) if chosen else Reply()
            self.server.requests.append(request)
        if not reply.status:
            self.server.closing.wait()
            return
        self.send_response(reply.status)
        for name, value in {**reply.headers, 'Content-Length': str(len(reply.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def write_server(first_reply: Callable[[Request], Reply] = lambda _: Reply(),
                 tls: Optional[ssl.SSLContext] = None,
                 always: bool = False) -> Iterator[WriteServer]:
    """Every request but the first gets 204, unless the first reply is given `always`."""
    with WriteServer(first_reply, always) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.url = server.url.replace('http:', 'https:')
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
