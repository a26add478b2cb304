"""Runs the preview on the loopback interface."""

import mimetypes
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import uvicorn

from degrain.errors import InputError
from degrain.preview.guard import LOOPBACK, Guard
from degrain.preview.routes import build_app
from degrain.preview.session import Session


@dataclass(frozen=True)
class Addresses:
    page: str
    launch: str
    """Leads to the page once only. It is for a browser's command line, which other users can read."""


@contextmanager
def serve(session: Session, port: int = 0) -> Iterator[Addresses]:
    """Serve a session from another thread, on a free port unless one is named."""
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry can say otherwise.
    token, ticket = secrets.token_urlsafe(16), secrets.token_urlsafe(16)
    app = Guard(build_app(session, token), token, ticket)
    config = uvicorn.Config(app, ws="none", lifespan="off", proxy_headers=False, log_config=None)
    server = uvicorn.Server(config)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(
            f"port {port} is taken or not allowed; without --port, a free one is used"
        ) from error
    # asyncio leaves this off for a socket that it did not make, and small answers would each wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    threads = [
        threading.Thread(target=server.run, args=([listener],)),
        threading.Thread(target=session.warm_up),
        threading.Thread(target=session.shoot.survey, args=(session.stopped,)),
    ]
    for thread in threads:
        thread.start()
    try:
        yield Addresses(f"{origin}/{token}/", f"{origin}/{ticket}")
    finally:
        session.stop()
        server.should_exit = True
        for thread in threads:
            thread.join()
        listener.close()
        session.close()
