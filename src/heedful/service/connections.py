"""The limits on a connection that uvicorn lacks. They hold before any key is seen."""

import asyncio
import sys
from contextlib import suppress
from functools import cache
from typing import Any
lazy import resource

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from heedful.service import limits

_PROBLEM = (
    b'{"detail": "the address and headers may have %d bytes; send long lists as JSON", '
    b'"field": null}' % limits.MAX_HEADER_BYTES
)
_TOO_LONG = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
    b"content-length: %d\r\nconnection: close\r\n\r\n%s" % (len(_PROBLEM), _PROBLEM)
)


@cache
def most_connections() -> int:
    """Half of the files that this process may open, once it has asked for enough."""
    if sys.platform == "win32":
        return limits.MAX_CONNECTIONS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * limits.MAX_CONNECTIONS
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            raised = min(wanted, hard) if hard >= 0 else wanted
            resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limits.MAX_CONNECTIONS if soft < 0 else min(soft, wanted) // 2


class _Joined:
    """A transport that sends an answer's head with its body, which saves a call and a packet."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._send = transport.write
        self.close, self.is_closing = transport.close, transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
        else:
            self._send(self._head + data)
            self._head = b""


class Connection(HttpToolsProtocol):
    """A client has a set time to send a whole request, and to take its answer.

    When there are too many connections, the one that has been waited on longest is closed.
    """

    _deadline: asyncio.TimerHandle | None = None
    _room = limits.MAX_HEADER_BYTES
    """The bytes that may still come before the headers end, or more of the body arrives."""
    _whole = False
    _since = 0.0

    def connection_made(self, transport: Any) -> None:
        if len(self.connections) >= most_connections():
            others = [each for each in self.connections if isinstance(each, Connection)]
            if idle := [each for each in others if each._is_idle()]:
                oldest = min(idle, key=lambda each: each._since)
                self.connections.discard(oldest)
                oldest.transport.abort()
        super().connection_made(transport)
        self._since = self.loop.time()
        self._wait()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._whole = False
        while data and not self.transport.is_closing():
            part, data = data[: self._room], data[self._room :]
            self._room -= len(part)
            super().data_received(part)
            if not self._room:
                self.transport.write(_TOO_LONG)
                self.transport.close()
        if not self._whole:
            self._wait()

    def on_message_begin(self) -> None:
        self._whole = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._room = limits.MAX_HEADER_BYTES
        super().on_headers_complete()
        if self.scope["method"] != "HEAD" and not self.expect_100_continue:
            self.cycle.transport = _Joined(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._room = limits.MAX_HEADER_BYTES
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._whole, self._since = True, self.loop.time()
        if not self.flow.write_paused:
            self._stop_waiting()
        super().on_message_complete()
        if self.cycle.response_complete and not self.pipeline:
            self._wait()  # It was refused before its body ended, so uvicorn keeps no time on it.

    def pause_writing(self) -> None:
        super().pause_writing()
        self._wait()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._whole:
            self._stop_waiting()

    def _is_idle(self) -> bool:
        return self._deadline is not None or self.cycle.response_complete

    def _wait(self) -> None:
        if self._deadline is None:
            self._deadline = self.loop.call_later(limits.ARRIVAL_SECONDS, self.transport.abort)

    def _stop_waiting(self) -> None:
        if self._deadline is not None:
            self._deadline.cancel()
            self._deadline = None
