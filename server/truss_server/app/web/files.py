"""The built UI."""

import mimetypes
from pathlib import Path, PurePosixPath

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

UI_FOLDER = Path(__file__).parent / "static"


class UiFiles(StaticFiles):
    """A path with no extension is one of the page's own routes. A `.gz` beside a file is sent in its place."""

    def __init__(self, folder: Path = UI_FOLDER) -> None:
        super().__init__(directory=folder, check_dir=False)
        self._index = folder / "index.html"

    async def check_config(self) -> None:
        """A missing folder is explained on each request instead."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        if not self._index.exists():
            return PlainTextResponse("The UI has not been built. Run `make ui` in the checkout.", 503)
        if not PurePosixPath(path).suffix:
            path = self._index.name
        packed = "gzip" in Headers(scope=scope).get("accept-encoding", "") and self.lookup_path(f"{path}.gz")[1]
        try:
            response = await super().get_response(f"{path}.gz" if packed else path, scope)
        except HTTPException as error:
            return PlainTextResponse(error.detail, error.status_code)
        if packed:
            response.headers["content-encoding"] = "gzip"
            response.headers["content-type"] = mimetypes.guess_type(path)[0] or "application/octet-stream"
        response.headers["vary"] = "accept-encoding"
        # Vite names each asset after its content.
        response.headers["cache-control"] = "max-age=31536000, immutable" if path.startswith("assets/") else "no-cache"
        return response
