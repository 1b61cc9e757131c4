"""/docs: the OpenAPI document in Swagger UI, which is served from here and from no other host."""

from functools import partial
from importlib import resources

from fastapi import FastAPI, Request, Response

_HEADERS = {
    # Swagger UI sets styles on its elements, and its stylesheet holds its icons.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}
# Each address, with the package that has its file.
_FILES = {
    "/docs": (__package__, "manual/index.html", "text/html"),
    "/docs/start.js": (__package__, "manual/start.js", "text/javascript"),
    "/docs/swagger-ui.js": ("fastapi_offline", "static/swagger-ui-bundle.js", "text/javascript"),
    "/docs/swagger-ui.css": ("fastapi_offline", "static/swagger-ui.css", "text/css"),
}


def add_routes(app: FastAPI) -> None:
    for path, file in _FILES.items():
        app.add_route(path, partial(_serve, *file))


def _serve(package: str, name: str, media_type: str, _: Request) -> Response:
    return Response(resources.files(package).joinpath(name).read_bytes(), 200, _HEADERS, media_type)
