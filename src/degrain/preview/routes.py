"""The page's requests. They name files and models by number, never by path."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from degrain.errors import DegrainError, InputError
from degrain.pipeline.tiling import Box
from degrain.preview.document import OutdatedError
from degrain.preview.scene import Scene, Window
from degrain.preview.session import Session

PAGE = Path(__file__).parent / "page"
KEYS_HEADER = "Degrain-Keys"

LOOKS: dict[str, Callable[[Scene, Request], bytes | dict[str, Any]]] = {
    "describe": lambda scene, request: scene.describe(),
    "measure": lambda scene, request: scene.measure(),
    "before": lambda scene, request: scene.before(_window(request)),
    "after": lambda scene, request: scene.after(_window(request)),
    "noise": lambda scene, request: scene.noise(_window(request)),
}
"""Each gives a PNG or JSON of the plane that is chosen now."""
ACTIONS: dict[str, Callable[[Session, dict[str, Any]], None]] = {
    "change": Session.change,
    "save": lambda session, body: session.save(every_file=bool(body.get("all"))),
    "replace": lambda session, body: session.saves.replace(_number(body, "number")),
    "cancel": lambda session, body: session.saves.cancel(_number(body, "number")),
    "dismiss": lambda session, body: session.saves.dismiss(_number(body, "number")),
}
"""Each is a POST, and is answered with the new state."""


def build_app(session: Session, token: str) -> Starlette:
    def look(name: str) -> Route:
        def endpoint(request: Request) -> Response:
            moment = session.now()
            response = _answer(lambda: LOOKS[name](session.scene(moment), request))
            response.headers[KEYS_HEADER] = json.dumps(moment.keys)
            return response

        return Route(f"/api/{name}", endpoint)

    def action(name: str) -> Route:
        def act(body: bytes) -> dict[str, Any]:
            ACTIONS[name](session, _parsed(body))
            return session.state()

        async def endpoint(request: Request) -> Response:
            body = await request.body()
            return await run_in_threadpool(_answer, lambda: act(body))

        return Route(f"/api/{name}", endpoint, methods=["POST"])

    routes = [
        Route("/api/contents", lambda request: _answer(session.contents)),
        Route("/api/state", lambda request: _answer(session.state)),
        *map(look, LOOKS),
        *map(action, ACTIONS),
        Mount("/", StaticFiles(directory=PAGE, html=True)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _answer(work: Callable[[], bytes | dict[str, Any]]) -> Response:
    try:
        body = work()
    except OutdatedError:
        return _json({"error": "something else is chosen now"}, 409)
    except DegrainError as error:
        return _json({"error": str(error)}, 422)
    except MemoryError:
        return _json({"error": "there is not enough memory for this picture"}, 507)
    return Response(body, media_type="image/png") if isinstance(body, bytes) else _json(body, 200)


def _json(body: dict[str, Any], status: int) -> Response:
    # As ASCII, because a file's name may hold bytes that UTF-8 cannot.
    return Response(json.dumps(body), status, media_type="application/json")


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body).items())
    except (ValueError, AttributeError):
        raise InputError("the request must be a JSON object") from None


def _number(values: Any, name: str, default: int | None = None) -> int:
    try:
        return int(values.get(name, default))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a number") from None


def _window(request: Request) -> Window:
    query = request.query_params
    return Window(Box(*(_number(query, side, 0) for side in Box._fields)), _number(query, "step", 1))
