"""viser's server, kept to this machine, to its own page, and to whoever has its token."""

import asyncio
import contextlib
import io
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from http import HTTPStatus
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
# The page may reach nothing but its own server, and no other page may frame it.
_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'"


class _Unshared(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """viser would open a tunnel to the internet for any client that asks."""


def _refusal(request: Request, token: str) -> str | None:
    """The port is not compared, so that an SSH tunnel may have another."""
    host = ",".join(request.headers.get_all("Host"))
    try:
        is_local = urlsplit(f"//{host}").hostname in _LOOPBACK
    except ValueError:
        is_local = False
    if not is_local:
        return "This view answers only as 127.0.0.1 or localhost."
    if "Upgrade" in request.headers and request.headers.get_all("Origin") != [f"http://{host}"]:
        return "Only the view's own page may connect."
    # viser adds this query to the address bar. Any other could point its page at a server with other scripts.
    path = request.path.removesuffix(f"?websocket=ws://{host}{request.path.partition('?')[0].rstrip('/')}")
    if not secrets.compare_digest(ascii(path.removesuffix("/")), ascii(f"/{token}")):
        return "Open the whole address that rtsim printed. It ends in a token, which is new for each view."
    return None


def _guarded(
    serve_page: Callable[[ServerConnection, Request], Response | None], token: str, is_built: threading.Event
) -> Callable[[ServerConnection, Request], Awaitable[Response | None]]:
    async def answer(connection: ServerConnection, request: Request) -> Response | None:
        while not is_built.is_set():  # viser listens before it has its handlers, and a browser may be waiting
            await asyncio.sleep(0.01)
        if refusal := _refusal(request, token):
            return connection.respond(HTTPStatus.FORBIDDEN, refusal + "\n")
        request.path = "/"
        response = serve_page(connection, request)
        if response is not None:
            response.headers["Content-Security-Policy"] = _POLICY
        return response

    return answer


@contextlib.contextmanager
def open_server(listener: socket.socket, token: str) -> Iterator[viser.ViserServer]:
    """viser takes neither a socket nor a guard, so both go into its one call of the websockets library."""
    serve, is_built = websockets.asyncio.server.serve, threading.Event()

    def serve_guarded(handler: Any, host: str, port: int, **options: Any) -> Any:
        options["process_request"] = _guarded(options["process_request"], token, is_built)
        return serve(handler, sock=listener, **options)

    host, port = listener.getsockname()
    with (
        mock.patch.object(websockets.asyncio.server, "serve", serve_guarded),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        server = _Unshared(host, port, verbose=False)
    server.gui.configure_theme(show_logo=False, show_share_button=False, brand_color=(40, 110, 190))
    is_built.set()
    try:
        yield server
    finally:
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()
