"""The real harnesses that the tests run, at pinned versions, installed once into `.cache/pinned/`.

`python -m tests.support.pinned [--all]` installs ahead of time. Otherwise each is installed when first asked for.
"""

import argparse
import fcntl
import functools
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

# Resolved, so that checkouts which share it through a link agree on where things are installed.
CACHE = (Path(__file__).resolve().parents[2] / ".cache").resolve()
# No package published later is installed, which pins what the harnesses depend on too.
CUT_OFF = "2026-12-25T00:00:00Z"
SDIST_BUILDER = "flit_core==3.12.0"
OLDEST_NODE = (22, 19)
# Runs in a throwaway environment, so that only those who need conda-forge download its client.
CONDA_CLIENT = "py-rattler==0.28.0"
CONDA_INSTALL = """
import asyncio, os, sys
import rattler

async def main(spec, prefix, cache):
    gateway = rattler.Gateway(cache_dir=cache)
    system = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=system)
    await rattler.install(records, prefix, cache_dir=cache, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
os._exit(0)  # its threads can crash an interpreter that is shutting down
"""


@dataclass(frozen=True)
class Pin:
    registry: str
    requirement: str
    # As the program gives it.
    version: str
    # A glob for its program, inside the installation.
    program: str
    # Needed by `make test-all` only.
    slow: bool = False


PINS = {
    "pi": Pin("npm", "@earendil-works/pi-coding-agent@1.10.0", "1.10.0", "node_modules/.bin/pi"),
    "claude": Pin(
        "pypi", "claude-agent-sdk==0.2.205", "2.1.358", "lib/*/site-packages/claude_agent_sdk/_bundled/claude"
    ),
    "hermes": Pin("pypi", "hermes-agent[acp,mcp]==0.19.0", "0.19.0", "bin/hermes-acp"),
    "dsh": Pin("pypi", "deepseek-harness-sdk==0.2.1rc2", "0.2.1-rc.2", "bin/dsh"),
    # Not a harness: an ACP client of other makers, which drives mm.
    "acpx": Pin("npm", "acpx@0.19.1", "0.19.1", "node_modules/.bin/acpx"),
    # Nor is this: one of the MCP Apps project's own examples.
    "mcp-app": Pin(
        "npm",
        "@modelcontextprotocol/server-basic-vanillajs@2.0.3",
        "2.0.3",
        "node_modules/.bin/mcp-server-basic-vanillajs",
    ),
    # Nor are these.
    "grpcurl": Pin("conda", "grpcurl ==1.9.3", "1.9.3", "bin/grpcurl"),
    "gitea": Pin("conda", "gitea ==1.25.5", "1.25.5", "bin/gitea"),
    "gh": Pin("conda", "gh ==2.102.0", "2.102.0", "bin/gh", slow=True),
    "glab": Pin("conda", "glab ==1.91.0", "1.91.0", "bin/glab", slow=True),
    "python-gitlab": Pin("pypi", "python-gitlab==9.1.0", "9.1.0", "bin/gitlab", slow=True),
    # Dev servers, for previews. Beside the second Vite are the frameworks that tell where an element was written.
    "vite": Pin("npm", "vite@8.4.5", "8.4.5", "node_modules/.bin/vite"),
    "frameworks": Pin(
        "npm",
        "vite@8.4.5 react@19.3.1 react-dom@19.3.1 @vitejs/plugin-react@6.4.0 vue@3.5.48 @vitejs/plugin-vue@6.1.2 "
        "svelte@5.63.0 @sveltejs/vite-plugin-svelte@7.4.0",
        "8.4.5",
        "node_modules/.bin/vite",
        slow=True,
    ),
    "django": Pin("pypi", "django==5.2.8", "5.2.8", "bin/django-admin", slow=True),
    # Not programs: GitHub's own descriptions of its APIs, to which its fake is held.
    "github-rest": Pin(
        "npm", "@octokit/openapi@24.0.0", "24.0.0", "node_modules/@octokit/openapi/generated/api.github.com.json", True
    ),
    "github-graphql": Pin(
        "npm", "@octokit/graphql-schema@16.0.0", "16.0.0", "node_modules/@octokit/graphql-schema/schema.graphql", True
    ),
    # Nor is this: a client's types of GitLab's API, to which its fake is held.
    "gitbeaker": Pin("npm", "@gitbeaker/core@43.8.0", "43.8.0", "node_modules/@gitbeaker/core/dist/index.d.ts"),
    # Nor is this: a real project to work on. Its own lock file pins, by hash, the wheels beside it.
    "flask": Pin(
        "sdist",
        "flask==3.1.2 --hash=sha256:bf656c15c80190ed628ad08cdfd3aaa35beb087855e2f494910aa3774cc4fd87",
        "3.1.2",
        "flask-3.1.2",
        slow=True,
    ),
    "nginx": Pin("conda", "nginx ==1.31.1", "1.31.1", "*bin/nginx", slow=True),
    "mise": Pin("conda", "mise ==2026.4.3", "2026.4.3", "bin/mise", slow=True),
    "nomad": Pin("conda", "nomad ==1.11.3", "1.11.3", "bin/nomad", slow=True),
    "go": Pin("conda", "go-nocgo ==1.26.3", "1.26.3", "bin/go", slow=True),
    # A test runner, for the JUnit XML that it writes.
    "jest": Pin("npm", "jest@30.5.2 jest-junit@17.0.0", "30.5.2", "node_modules/.bin/jest", slow=True),
    "cargo": Pin("conda", "rust ==1.90.0", "1.90.0", "bin/cargo", slow=True),
    "pnpm": Pin("npm", "pnpm@10.28.0", "10.28.0", "node_modules/.bin/pnpm", slow=True),
    "yarn": Pin("npm", "yarn@1.22.22", "1.22.22", "node_modules/.bin/yarn", slow=True),
    "pre-commit": Pin("pypi", "pre-commit==4.5.1", "4.5.1", "bin/pre-commit", slow=True),
    "opencode": Pin("npm", "opencode-ai@1.19.5", "1.19.5", "node_modules/opencode-*-*/bin/opencode", slow=True),
    "gemini": Pin("npm", "@google/gemini-cli@0.72.0", "0.72.0", "node_modules/.bin/gemini", slow=True),
    "codex": Pin("npm", "@agentclientprotocol/codex-acp@2.13.0", "2.13.0", "node_modules/.bin/codex-acp", slow=True),
}
# Programs that not every machine has, with their packages. On Linux, dsh runs its shell in bubblewrap.
TOOLS = {"curl": "curl", "direnv": "direnv", "openssl": "openssl", "vim": "vim"} | (
    {"bwrap": "bubblewrap"} if sys.platform == "linux" else {}
)


def program(name):
    """The path of a pinned harness's program. One from npm needs `node()` on its PATH."""
    pin = PINS[name]
    installers = {"npm": _install_from_npm, "pypi": _install_from_pypi, "conda": _install_from_conda}
    install = (installers | {"sdist": _install_source})[pin.registry]
    # The shortest name is the plain build, where a package has variants for older processors or other C libraries.
    return min(_installed(name, pin.requirement, install).glob(pin.program), key=lambda path: len(str(path)))


@functools.cache
def node():
    """A Node.js that is new enough for every harness."""
    if found := shutil.which("node"):
        version, path = _run(found, "-p", "process.versions.node + ' ' + process.execPath").strip().split(" ", 1)
        if tuple(map(int, version.split(".")[:2])) >= OLDEST_NODE:
            return Path(path)
    return _installed("node", "nodejs >=22.19,<23", _install_from_conda) / "bin/node"


def tool(name):
    """One of `TOOLS`: the system's, or else conda-forge's."""
    return Path(shutil.which(name) or _installed(name, TOOLS[name], _install_from_conda) / "bin" / name)


def _installed(name, requirement, install):
    """The stamp is written last, so an installation that was cut short, or is of another pin, is made again."""
    folder = CACHE / "pinned" / name
    stamp, wanted = folder / ".installed", f"{requirement} {CUT_OFF} {folder}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing {requirement}", file=sys.stderr, flush=True)
            if folder.exists():
                shutil.rmtree(folder)
            install(requirement, folder)
            stamp.write_text(wanted)
    return folder


def _install_from_npm(requirement, folder):
    options = ["--ignore-scripts", "--no-audit", "--no-fund", f"--before={CUT_OFF}"]
    path = f"{node().parent}{os.pathsep}{os.environ['PATH']}"
    _run("npm", "install", "--prefix", folder, *options, *requirement.split(), PATH=path)


def _install_from_pypi(requirement, folder):
    _uv("venv", "--python", sys.executable if sys.version_info < (3, 14) else "3.13", folder)  # Hermes's limit
    options = ["--compile-bytecode", f"--exclude-newer={CUT_OFF}"]
    if "rc" in requirement.partition("==")[2]:
        options.append("--prerelease=allow")
    _uv("pip", "install", "--python", folder, *options, requirement)


def _install_source(requirement, folder):
    """Unpacks an sdist. `wheels` gets all that builds it and runs its tests, for the Python in `bin`."""
    _install_from_pypi("pip", folder)
    download = [folder / "bin/pip", "download", "--no-deps", "--dest"]
    (wanted := folder / "requirements.txt").write_text(requirement)
    _run(*download, folder, "--no-binary", requirement.partition("==")[0], "--requirement", wanted)
    (sdist,) = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(folder, filter="data")
    source = folder / sdist.name.removesuffix(".tar.gz")
    groups = ["--no-default-groups", "--group", "tests"]
    _uv("export", "--project", source, "--frozen", "--no-emit-project", *groups, "--output-file", wanted)
    _run(*download, folder / "wheels", "--requirement", wanted)
    _run(*download, folder / "wheels", SDIST_BUILDER)


def _install_from_conda(requirement, folder):
    python = ["run", "--isolated", "--no-project", "--python", sys.executable, "--with", CONDA_CLIENT, "python"]
    _uv(*python, "-c", CONDA_INSTALL, requirement, folder, CACHE / "conda")


def uv_program():
    return Path(shutil.which("uv") or CACHE / "uv/bin/uv")


def _uv(*args):
    _run(uv_program(), *args, UV_SYSTEM_CERTS="1")


def _run(*command, **env):
    done = subprocess.run(command, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Installs the pinned harnesses that the tests run.")
    parser.add_argument("--all", action="store_true", help="also those that only `make test-all` runs")
    everything = parser.parse_args().all
    for needed in TOOLS:
        tool(needed)
    for harness, harness_pin in PINS.items():
        if everything or not harness_pin.slow:
            program(harness)
