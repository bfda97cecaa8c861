"""The page's requests. An edit answers with the new state, once it is on disk."""

import json
import math
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from textond.pipeline.errors import InputError
from textond.pipeline.media.footage import Moment, duration
from textond.pipeline.media.inputs import Input
from textond.trainer.datasets.files import fold
from textond.trainer.datasets.formats.painted import Setup
from textond.trainer.paint.collecting import receive_file
from textond.trainer.paint.footage import caption_of, point_at
from textond.trainer.paint.labelling import strokes_png, tinted_jpeg
from textond.trainer.paint.project import encode_picture
from textond.trainer.paint.session import Session
from textond.trainer.paint.strokes import Stroke

Body = TypeVar("Body", bound=BaseModel)
_LARGEST_BODY = 4 << 20  # bytes, for all but a dropped file
_LONGEST_WAIT = 20.0  # seconds that a request for the state waits for a change
_THUMBNAIL_SIDE, _FINDER_SIDE = 288, 960


class _SetupEdit(BaseModel):
    setup: Setup
    based_on: int


class _ExportOrder(BaseModel):
    preset: str
    with_footage: bool


def json_response(value: object, status: int = 200) -> Response:
    """In ASCII, since a file's name need not be valid text."""
    return Response(json.dumps(value, separators=(",", ":")), status, media_type="application/json")


def routes(session: Session) -> list[Route]:
    """Every path under /api."""
    return [*_reading(session), *_finding(session), *_editing(session)]


def _reading(session: Session) -> list[Route]:
    project, footage = session.project, session.footage

    def state(request: Request) -> Response:
        session.changes.wait(int(_number(request, "after", -1)), _LONGEST_WAIT)
        return json_response(session.state())

    def picture(request: Request) -> Response:
        frame = request.path_params["frame"]
        if frame in project.manifest.frames and not project.manifest.is_deep:
            jpeg = project.picture_path(frame).read_bytes()
        else:
            jpeg = encode_picture(project.shown(footage.pixels(frame)))
        session.teacher.look_at(frame)
        return Response(jpeg, media_type="image/jpeg")

    def thumbnail(request: Request) -> Response:
        frame = request.path_params["frame"]
        labelling = session.teacher.labellings.get(frame)
        values = labelling.values if labelling else None
        return Response(
            tinted_jpeg(footage.small(frame), values, project.setup.classes, _THUMBNAIL_SIDE),
            media_type="image/jpeg",
        )

    def strokes(request: Request) -> Response:
        if (frame := request.path_params["frame"]) not in project.painted():
            return Response(status_code=204)
        return Response(strokes_png(project.values(frame), project.setup.classes), media_type="image/png")

    def prediction(request: Request) -> Response:
        """Two planes of bytes: each pixel's mask value, then its doubt."""
        source = session.served_model() if _wants_model(request) else session.teacher
        if (labelling := source.labelling(request.path_params["frame"])) is None:
            return Response(status_code=204)
        headers = {"X-Width": str(labelling.values.shape[1])}
        return Response(
            labelling.values.tobytes() + labelling.doubt.tobytes(), 200, headers, "application/octet-stream"
        )

    def timeline(request: Request) -> Response:
        return json_response(session.timeline(_wants_model(request)))

    of_frames = [
        Route(f"/frames/{{frame}}/{each.__name__}", each)
        for each in (picture, thumbnail, strokes, prediction)
    ]
    return [Route("/state", state), Route("/timeline", timeline), *of_frames]


def _finding(session: Session) -> list[Route]:
    """The page names a file by its place in the footage, so it can reach no other."""

    def file_at(index: int) -> Input:
        if index >= len(files := session.footage.files):
            raise InputError("the footage has no such file")
        return files[index]

    def moment(request: Request) -> Moment:
        file = file_at(request.path_params["index"])
        return Moment(file.path, min(max(_number(request, "seconds", 0), 0), 1e7) if file.is_video else None)

    def search(request: Request) -> Response:
        wanted = fold(request.query_params.get("name", ""))
        found = (
            index for index, file in enumerate(session.footage.files) if wanted in fold(str(file.relative))
        )
        return json_response({"index": next(found, None)})

    def describe(request: Request) -> Response:
        file = file_at(request.path_params["index"])
        return json_response(
            {"name": caption_of(file.path), "seconds": duration(file.path) if file.is_video else None}
        )

    def preview(request: Request) -> Response:
        return Response(
            tinted_jpeg(
                moment(request).read(_FINDER_SIDE, session.project.manifest.levels), None, (), _FINDER_SIDE
            ),
            media_type="image/jpeg",
        )

    def keep(request: Request) -> Response:
        session.footage.keep(point := point_at(moment(request)))
        return json_response(session.state() | {"frame": point.id})

    return [
        Route("/files", search),
        Route("/files/{index:int}", describe),
        Route("/files/{index:int}/picture", preview),
        Route("/files/{index:int}/keep", keep, methods=["POST"]),
    ]


def _editing(session: Session) -> list[Route]:
    project, exporter = session.project, session.exporter

    def edit(path: str, action: Callable[..., str | None], schema: type[BaseModel] | None = None) -> Route:
        """`action` takes the body, given a `schema`, and the path's parameters. It may name a frame."""

        async def answer(request: Request) -> Response:
            arguments = [await _body(request, schema)] if schema else []

            def act() -> dict[str, Any]:
                frame = action(*arguments, **request.path_params)
                return session.state() | {"frame": frame}

            return json_response(await run_in_threadpool(act))

        return Route(path, answer, methods=["POST"])

    def paint(stroke: Stroke, frame: str) -> None:
        session.footage.keep(frame)
        project.paint(frame, stroke)

    def export(order: _ExportOrder) -> None:
        with_footage = order.with_footage and bool(session.footage.points)
        exporter.start(session.training.options(order.preset, with_footage), with_footage)

    async def drop(request: Request) -> Response:
        await receive_file(project.folder, request.query_params.get("name", ""), request.stream())
        return Response(status_code=204)

    return [
        edit("/frames/{frame}/paint", paint, Stroke),
        edit("/frames/{frame}/remove", project.remove_frame),
        edit("/setup", lambda body: project.edit_setup(body.setup, body.based_on), _SetupEdit),
        edit("/undo", project.undo),
        edit("/redo", project.redo),
        edit("/footage/survey", session.footage.look_again),
        edit("/export/start", export, _ExportOrder),
        edit("/export/cancel", exporter.cancel),
        edit("/export/accept", exporter.accept),
        edit("/export/config", exporter.update_config),
        Route("/footage/drop", drop, methods=["POST"]),
    ]


def _wants_model(request: Request) -> bool:
    return request.query_params.get("by") == "model"


def _number(request: Request, name: str, default: float) -> float:
    try:
        number = float(request.query_params.get(name, default))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} must be a number")
    return number


async def _body(request: Request, schema: type[Body]) -> Body:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > _LARGEST_BODY:
            raise InputError(f"the request is over the limit of {_LARGEST_BODY:,} bytes")
    try:
        return schema.model_validate_json(data)
    except ValidationError as error:
        fault = error.errors()[0]
        if fault["type"] == "value_error":  # in our own words
            raise InputError(fault["msg"].removeprefix("Value error, ")) from None
        raise InputError(
            f"{'.'.join(map(str, fault['loc'][-1:])) or 'the request'}: {fault['msg']}"
        ) from None
