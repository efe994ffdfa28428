"""viser's server, kept to this machine, to its own page, and to whoever has its token."""

import asyncio
import contextlib
import html
import io
import logging
import secrets
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from http import HTTPStatus
from importlib.resources import files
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
_TITLE = b"<title>Viser</title>"
_FAREWELL_SECONDS = 0.3  # for the last words to reach the pages

_log = logging.getLogger(__name__)
# A browser gives up requests all the time, as when it is closed or reloads.
_log.addFilter(lambda record: record.msg != "opening handshake failed")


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


def _dress(page: Response, title: str) -> None:
    """Give viser's page its title and its style."""
    style = (files("rtsim.view") / "style.css").read_text()
    head = f"<title>{html.escape(title)}</title><style>{style}</style>"
    page.body = page.body.replace(_TITLE, head.encode(errors="replace"), 1)
    del page.headers["Content-Length"]
    page.headers.update({"Content-Length": str(len(page.body)), "Content-Security-Policy": _POLICY})


def _guarded(
    serve_page: Callable[[ServerConnection, Request], Response | None],
    token: str,
    title: str,
    is_built: threading.Event,
) -> Callable[[ServerConnection, Request], Awaitable[Response | None]]:
    async def answer(connection: ServerConnection, request: Request) -> Response | None:
        while not is_built.is_set():  # viser listens before it has its handlers, and a browser may be waiting
            await asyncio.sleep(0.01)
        if refusal := _refusal(request, token):
            return connection.respond(HTTPStatus.FORBIDDEN, refusal + "\n")
        request.path = "/"
        if "Accept-Encoding" in request.headers:
            del request.headers["Accept-Encoding"]
        response = serve_page(connection, request)
        if response is not None:
            _dress(response, title)
        return response

    return answer


@contextlib.contextmanager
def open_server(listener: socket.socket, token: str, title: str) -> Iterator[viser.ViserServer]:
    """viser takes neither a socket nor a guard, so both go into its one call of the websockets library."""
    serve, is_built = websockets.asyncio.server.serve, threading.Event()

    def serve_guarded(handler: Any, host: str, port: int, **options: Any) -> Any:
        options["process_request"] = _guarded(options["process_request"], token, title, is_built)
        return serve(handler, sock=listener, logger=_log, **options)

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
        if server.get_clients():
            server.flush()
            time.sleep(_FAREWELL_SECONDS)
        with contextlib.redirect_stdout(io.StringIO()):
            server.stop()
