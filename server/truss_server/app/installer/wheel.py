"""A wheel of the Truss that is running, made from its own files, whether those are installed or a checkout."""

import base64
import hashlib
import importlib.metadata
import importlib.util
import io
import zipfile
from pathlib import Path

from truss_api import __version__

NAME = f"truss_hub-{__version__}-py3-none-any.whl"

_PACKAGES = ("truss_api", "truss_link", "truss_server", "truss_agent", "truss_mm", "truss_clients")
_INFO = f"truss_hub-{__version__}.dist-info"
_TAGS = "Wheel-Version: 1.0\nGenerator: truss-hub\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def repack() -> bytes:
    """The same files give the same bytes, so the installer can tell that it has nothing to do."""
    files = {}
    for package in _PACKAGES:
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                files[path.relative_to(folder.parent).as_posix()] = path.read_bytes()
    distribution = importlib.metadata.distribution("truss-hub")
    for name in ("METADATA", "entry_points.txt"):
        files[f"{_INFO}/{name}"] = (distribution.read_text(name) or "").encode()
    files[f"{_INFO}/WHEEL"] = _TAGS.encode()
    record = "".join(f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items())
    files[f"{_INFO}/RECORD"] = f"{record}{_INFO}/RECORD,,\n".encode()

    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return wheel.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
