"""The `mm` command. It loads nothing heavy until it knows which front end is wanted."""

import argparse
import gc
import sys
from pathlib import Path

from truss_mm import AgentError, __version__

_EPILOG = """\
Settings come from the defaults, then agent.yaml, then AGENT_* variables:

  AGENT_PROVIDER=ollama AGENT_MODEL=qwen3-coder mm

The providers are dmr (Docker Model Runner), llamacpp, ollama, lmstudio and openai."""


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="mm",
        description="A small coding agent for local models.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "config",
        metavar="CONFIG",
        nargs="?",
        type=Path,
        help="the settings file (default: $AGENT_CONFIG, or agent.yaml here or in your config folder)",
    )
    parser.add_argument("--acp", "-acp", action="store_true", help="speak ACP on stdio, for Truss or an editor")
    parser.add_argument("--resume", metavar="ID", help="continue a saved chat in the terminal")
    parser.add_argument("--yes", action="store_true", help="in the terminal, run commands and writes without asking")
    parser.add_argument("--base-url", action="store_true", help="print the address that it would call, and exit")
    parser.add_argument("--version", action="version", version=f"mm {__version__}")
    options = parser.parse_args()
    if options.acp and (options.resume or options.yes):
        parser.error("--resume and --yes are for the terminal; with --acp the client decides both")
    try:
        sys.exit(_run(options))
    except AgentError as error:
        sys.exit(f"mm: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # or Python would take half a second to collect its libraries' models


def _run(options: argparse.Namespace) -> int:
    if options.base_url:
        from truss_mm.config import load_config

        print(load_config(options.config, Path.cwd()).base_url)
        return 0

    import asyncio
    import signal

    # Its libraries build thousands of models as they load, and collecting among those slows the start by a sixth.
    gc.set_threshold(50_000)

    async def front_end() -> int:
        if options.acp:
            from truss_mm.acp.server import serve

            work = asyncio.create_task(serve(options.config))
        else:
            from truss_mm.terminal.repl import converse

            work = asyncio.create_task(converse(options.config, options.resume, allow_all=options.yes))
        # A command runs in a process group of its own, which only an orderly exit ends.
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, work.cancel)
        await asyncio.wait([work])
        return 1 if work.cancelled() else work.result()

    return asyncio.run(front_end())
