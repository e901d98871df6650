"""Put the routes and the page together, and run them."""

from __future__ import annotations

import contextlib
import ipaddress
import mimetypes
import os
import re
import secrets
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import quote

import uvicorn
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp

from sideface.core.errors import (
    GalleryError,
    ModelError,
    NotEnrolledError,
    SidefaceError,
    UsageError,
)
from sideface.core.faces import CAUTION
from sideface.core.parallel import single_threaded_libraries
from sideface.core.version import VERSION
from sideface.library.gallery import Gallery
from sideface.research.datasets.labelling import Labels
from sideface.web.api import photo_routes
from sideface.web.common import as_json
from sideface.web.guard import MAX_UPLOAD, Guard
from sideface.web.labels import label_routes
from sideface.web.library import decision_routes, listing_routes
from sideface.web.people import people_routes
from sideface.web.scans import Job, scan_routes

_STATUS = ((NotEnrolledError, 404), (GalleryError, 409), (ModelError, 409), (SidefaceError, 422))

# On Windows the registry may call these plain text, which a browser refuses to run.
for _kind, _suffix in (("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg")):
    mimetypes.add_type(_kind, _suffix)

# An upload stays in memory, so that no probe ever reaches the disk.
MultiPartParser.spool_max_size = MAX_UPLOAD


def make_app(
    gallery: Gallery, token: str, roots: Sequence[Path] | None = None, labels: Labels | None = None
) -> ASGIApp:
    app = FastAPI(
        title="sideface",
        description=CAUTION,
        version=VERSION,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(_only_known_parameters)],
        exception_handlers=dict.fromkeys(
            (SidefaceError, HTTPException, RequestValidationError), _explain
        ),
    )

    job = Job()

    @app.get("/api/health")
    def health() -> Response:
        """Answers once the gallery does."""
        state = {"status": "ok", "version": VERSION, "people": len(gallery)}
        about = {"gallery": Path(gallery.label).name, "note": gallery.engine.model.note}
        step, what = gallery.last_decision() or (None, None)
        redo_step, undone = gallery.undone_decision() or (None, None)
        library = {
            "revision": gallery.revision,
            "folders": len(gallery.folders()),
            "step": step,
            "done": what,
            "redo_step": redo_step,
            "undone": undone,
            "job": job.state["running"],
        }
        return as_json({**state, **about, **library, "labels": bool(labels)})

    routers = [photo_routes(gallery), people_routes(gallery)]
    routers += [listing_routes(gallery), decision_routes(gallery), scan_routes(gallery, job, roots)]
    routers += [label_routes(labels, gallery)] if labels else []
    for router in routers:
        app.include_router(router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))

    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    return Guard(app, token)


def serve(
    gallery: Gallery,
    host: str,
    port: int,
    folders: Sequence[Path] | None,
    labelling: tuple[Path, Path] | None,
    announce: Callable[[str], None],
) -> None:
    token = os.environ.get("SIDEFACE_TOKEN") or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("SIDEFACE_TOKEN may hold only ASCII letters, digits and punctuation")
    with contextlib.ExitStack() as stack:
        labels = Labels(*labelling) if labelling else None
        listener = stack.enter_context(_listen(host, port))
        gallery.create()
        gallery.identifier().engine.prepare()
        address, port = listener.getsockname()[:2]
        is_local = ipaddress.ip_address(address).is_loopback
        roots = None if is_local and not folders else [each.resolve() for each in folders or ()]
        app = make_app(gallery, token, roots, labels)
        if not is_local:
            announce("Other machines can reach this, unencrypted; put a TLS proxy in front of it.")
        shown = f"[{address}]" if ":" in address else address.replace("0.0.0.0", "127.0.0.1")
        announce(f"{gallery.label}: {len(gallery):,} enrolled. Open this link; Ctrl-C stops it.")
        print(f"http://{shown}:{port}/#token={quote(token, safe='')}", flush=True)
        config = uvicorn.Config(app, log_level="error", lifespan="off", timeout_graceful_shutdown=5)
        with single_threaded_libraries(), contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise SidefaceError(
            f"cannot listen on {host}, port {port} ({cause}); choose another --port or --host"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _only_known_parameters(request: Request) -> None:
    """A mistyped parameter must not be passed over: without `photo`, DELETE erases a person."""
    path = f"/api{request.scope['route'].path.removeprefix('/api')}"
    described = request.app.openapi()["paths"][path][request.method.lower()]
    known = [each["name"] for each in described.get("parameters", ()) if each["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            raise UsageError(
                f"{path} has no parameter {name!r}; it takes: {', '.join(known) or 'none'}"
            )
        if len(request.query_params.getlist(name)) > 1:
            raise UsageError(f"{name} is given twice")


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return as_json({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return as_json({"error": "; ".join(problems)}, 422)
    return as_json({"error": str(error)}, next(s for kind, s in _STATUS if isinstance(error, kind)))
