"""Builds the web UI into the package."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BuildUi(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        is_sdist_with_ui = (root / "PKG-INFO").exists() and (root / "server/truss_server/app/web/static").is_dir()
        if version == "editable" or is_sdist_with_ui:
            return
        if not shutil.which("npm"):
            raise SystemExit("Building Truss from source needs npm, for its web UI. Install Node 20.19 or newer.")
        # The build's tools are development packages, which npm leaves out where NODE_ENV is "production".
        subprocess.run(["npm", "ci", "--ignore-scripts", "--include=dev"], cwd=root / "web", check=True)
        subprocess.run(["npm", "run", "build"], cwd=root / "web", check=True)
