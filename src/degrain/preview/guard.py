"""Keeps other sites, and other users of this machine, away from the preview."""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Passes on only requests from the page itself, whose paths start with the token.

    The token is no cookie, because a browser sends those to every port of a host. The ticket is exchanged
    for it once.
    """

    def __init__(self, app: ASGIApp, token: str, ticket: str) -> None:
        self._app, self._token = app, token
        self._ticket: str | None = ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(RESPONSE_HEADERS)
            await send(message)

        await self._handler(scope)(scope, receive, send_hardened)

    def _handler(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        own_origin = f"http://{host}"
        # Any port, so that an SSH tunnel works. Another name is a site that points its DNS at this machine.
        if host.partition(":")[0] not in (LOOPBACK, "localhost"):
            return _refusal(f"The preview answers only at {LOOPBACK} and localhost.")
        site = headers.get("sec-fetch-site", "none")
        if headers.get("origin", own_origin) != own_origin or site not in ("same-origin", "none"):
            return _refusal(
                "The preview takes no requests from other sites. Paste its address into a new tab."
            )
        given = scope["path"].removeprefix("/").partition("/")[0].encode()
        if compare_digest(given, self._token.encode()):
            return self._app
        if self._ticket and compare_digest(given, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(f"/{self._token}/")
        return _refusal("Open the whole address that degrain view printed. It changes with every start.")


def _refusal(reason: str) -> ASGIApp:
    return PlainTextResponse(reason, 403)
