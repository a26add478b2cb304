"""The page's requests. They name files and models by number, never by path."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from degrain.errors import DegrainError, InputError
from degrain.pipeline.controls import Controls
from degrain.pipeline.tiling import Box
from degrain.preview.document import Position
from degrain.preview.saving import Options, command_for
from degrain.preview.scene import Scene, Window
from degrain.preview.session import Session

PAGE = Path(__file__).parent / "page"
T = TypeVar("T")


class Query:
    """A request's parameters, each checked as it is read."""

    def __init__(self, session: Session, request: Request) -> None:
        self.session, self._values = session, request.query_params

    @property
    def path(self) -> Path:
        return self._choice("file", self.session.files)

    @property
    def model(self) -> str:
        return self._choice("model", self.session.models)

    @property
    def controls(self) -> Controls:
        return Controls(*(self._number(control.name, float, 1.0) for control in fields(Controls)))

    @property
    def options(self) -> Options:
        overwrite = bool(self._count("overwrite"))
        return replace(self.session.options, model=self.model, overwrite=overwrite, **asdict(self.controls))

    @property
    def window(self) -> Window:
        return Window(Box(*map(self._count, Box._fields)), self._number("step", int, 1))

    def scene(self) -> AbstractContextManager[Scene]:
        position = Position(*map(self._count, Position._fields))
        return self.session.scene(self.path, position, bool(self._count("stretch")))

    def _choice(self, name: str, choices: Sequence[T]) -> T:
        if (index := self._count(name)) >= len(choices):
            raise InputError(f"there is no {name} {index}")
        return choices[index]

    def _count(self, name: str) -> int:
        if (count := self._number(name, int, 0)) < 0:
            raise InputError(f"{name} must not be negative")
        return count

    def _number(self, name: str, kind: Callable[[Any], T], default: T) -> T:
        try:
            return kind(self._values.get(name, default))
        except ValueError:
            raise InputError(f"{name} must be a number") from None


Answer = Callable[[Query], bytes | dict[str, Any]]
"""Gives a PNG or JSON. Its name is its route."""


def contents(query: Query) -> dict[str, Any]:
    session = query.session
    models = [Path(model).name for model in session.models]
    return {"files": session.names, "models": models, "sigmaGiven": session.options.sigma is not None}


def describe(query: Query) -> dict[str, Any]:
    with query.scene() as scene:
        return scene.describe()


def measure(query: Query) -> dict[str, Any]:
    with query.scene() as scene:
        return scene.measure(query.session.denoiser(query.model))


def before(query: Query) -> bytes:
    with query.scene() as scene:
        return scene.before(query.window)


def after(query: Query) -> bytes:
    with query.scene() as scene:
        return scene.after(query.window, query.session.denoiser(query.model), query.controls)


def noise(query: Query) -> bytes:
    with query.scene() as scene:
        return scene.noise(query.window, query.session.denoiser(query.model), query.controls)


def command(query: Query) -> dict[str, Any]:
    return {"command": command_for(query.path, query.options)}


def save(query: Query) -> dict[str, Any]:
    result = query.session.saver.save(query.path, query.options)
    assert result.target is not None
    written = result.status == "written"
    return {"written": written, "target": result.target.name, "notes": result.notes, **command(query)}


def progress(query: Query) -> dict[str, Any]:
    return {"share": query.session.saver.share}


def build_app(session: Session, token: str) -> Starlette:
    def route(answer: Answer, method: str = "GET") -> Route:
        def endpoint(request: Request) -> Response:
            try:
                body = answer(Query(session, request))
            except DegrainError as error:
                return _json({"error": str(error)}, 422)
            except MemoryError:
                return _json({"error": "there is not enough memory for this picture"}, 507)
            return Response(body, media_type="image/png") if isinstance(body, bytes) else _json(body, 200)

        return Route(f"/api/{answer.__name__}", endpoint, methods=[method])

    reading: list[Answer] = [contents, describe, measure, before, after, noise, command, progress]
    routes = [*map(route, reading), route(save, "POST"), Mount("/", StaticFiles(directory=PAGE, html=True))]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _json(body: dict[str, Any], status: int) -> Response:
    # As ASCII, because a file's name may hold bytes that UTF-8 cannot.
    return Response(json.dumps(body), status, media_type="application/json")
