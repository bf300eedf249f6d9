"""Which folders the API can name."""

import os

from truss_api.errors import Reason, TrussError


def require_utf8_folder(path: str) -> str:
    """A folder's path may be any bytes, and protobuf takes only Unicode."""
    shown = os.fsencode(path).decode(errors="backslashreplace")
    if shown != path:
        advice = "Rename it, with `convmv` for instance. The files inside may have any names."
        raise TrussError(Reason.INVALID, f"Truss cannot work in {shown}, since its path is not UTF-8. {advice}")
    return path
