"""Running the hub or a node under the user's service manager: systemd, or launchd on macOS."""

import hashlib
import os
import plistlib
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from truss_api.errors import Reason, TrussError
from truss_api.home import Home


class UserService(ABC):
    """It starts at login or boot, and again after a crash; but not after it was stopped."""

    def __init__(self, home: Home, program: str) -> None:
        self._home = home
        self._program = program
        # One user may run several homes.
        self.name = f"truss-{program}-{hashlib.sha256(os.fsencode(home.root)).hexdigest()[:6]}"

    @property
    @abstractmethod
    def file(self) -> Path: ...

    @abstractmethod
    def definition(self, script: Path) -> bytes: ...

    @abstractmethod
    def require_manager(self) -> None: ...

    @abstractmethod
    def start(self) -> None:
        """Unless it runs."""

    @abstractmethod
    def _enable(self) -> str: ...

    @abstractmethod
    def _disable(self) -> None: ...

    def install(self, script: Path) -> str:
        """Returns any advice. Stop the program first, and `start` it next."""
        self.require_manager()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.file.write_bytes(self.definition(script))
        return self._enable()

    def remove(self) -> bool:
        """Stops it too. False if it was not installed."""
        if not self.file.exists():
            return False
        self._disable()
        self.file.unlink()
        return True


class SystemdUnit(UserService):
    @property
    def file(self) -> Path:
        return Path(
            os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", f"{self.name}.service"
        )

    def definition(self, script: Path) -> bytes:
        root = str(self._home.root)
        if not f"{root}{script}".isprintable():
            raise TrussError(Reason.INVALID, "A service's paths cannot hold control characters.")
        lines = (
            *("[Unit]", f"Description=Truss {self._program}", "StartLimitIntervalSec=0", ""),
            "[Service]",
            f"ExecStart={_quoted(str(script))} --quiet",
            f"Environment={_quoted(f'TRUSS_HOME={root}')}",
            f"EnvironmentFile=-{root.replace('%', '%%')}/environment",
            *("Restart=on-failure", "RestartSec=2"),
            # The node ends its harnesses itself, in order; and one that runs out of memory must not end the node.
            *("KillMode=mixed", "OOMPolicy=continue", ""),
            *("[Install]", "WantedBy=default.target", ""),
        )
        return os.fsencode("\n".join(lines))

    def require_manager(self) -> None:
        _run("systemctl", "--user", "show-environment")

    def start(self) -> None:
        _run("systemctl", "--user", "start", self.name)

    def _enable(self) -> str:
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self.name)
        if _run("loginctl", "show-user", str(os.getuid()), "--property=Linger", check=False) == "Linger=yes":
            return ""
        return "It stops when you log out. To have it run from boot on, run `loginctl enable-linger`."

    def _disable(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.name)


class LaunchAgent(UserService):
    @property
    def file(self) -> Path:
        return Path.home() / "Library/LaunchAgents" / f"{self.name}.plist"

    def definition(self, script: Path) -> bytes:
        return plistlib.dumps(
            {
                "Label": self.name,
                "ProgramArguments": [str(script), "--quiet"],
                "EnvironmentVariables": {"TRUSS_HOME": str(self._home.root)},
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                # Or macOS would throttle every harness as background work.
                "ProcessType": "Interactive",
                "StandardErrorPath": str(self._home.logs / f"{self._program}.out"),
            }
        )

    def require_manager(self) -> None:
        _run("launchctl", "print", self._domain)

    def start(self) -> None:
        _run("launchctl", "kickstart", f"{self._domain}/{self.name}")

    def _enable(self) -> str:
        self._disable()
        _run("launchctl", "bootstrap", self._domain, str(self.file))
        return ""

    def _disable(self) -> None:
        _run("launchctl", "bootout", f"{self._domain}/{self.name}", check=False)

    @property
    def _domain(self) -> str:
        return f"gui/{os.getuid()}"


def user_service(home: Home, program: str) -> UserService:
    return LaunchAgent(home, program) if sys.platform == "darwin" else SystemdUnit(home, program)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _run(*command: str, check: bool = True) -> str:
    if not shutil.which(command[0]):
        if check:
            raise TrussError(Reason.UNSUPPORTED, f"There is no service manager here: {command[0]} is not on the PATH.")
        return ""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        raise TrussError(Reason.UNSUPPORTED, f"`{' '.join(command[:3])}` failed: {' '.join(done.stderr.split())}")
    return done.stdout.strip()
