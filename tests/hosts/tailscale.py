"""Stands in for `tailscale`, which needs an account. Its first argument is the file that holds what is served."""

import json
import shlex
import sys
from pathlib import Path

NAME = "desk.tail.ts.net"


def install(stack, served):
    """Puts it on the stack's PATH, and gives that file."""
    config = stack.root / "serve.json"
    config.write_text(json.dumps(served))
    (stack.bin / "tailscale").write_text(
        f'#!/bin/sh\nexec {shlex.join([sys.executable, __file__, str(config)])} "$@"\n'
    )
    (stack.bin / "tailscale").chmod(0o755)
    return config


def main(file, *arguments):
    config = json.loads(Path(file).read_text())
    match arguments:
        case ("status", "--peers=false", "--json"):
            own = {"Self": {"DNSName": f"{NAME}."}, "TailscaleIPs": ["100.64.0.1"], "CertDomains": [NAME]}
            print(json.dumps({"BackendState": "Running", **own}))
        case ("serve", "status", "--json"):
            print(json.dumps(config))
        case ("serve", "--bg", https, target):
            port = https.removeprefix("--https=")
            config["TCP"][port], config["Web"][f"{NAME}:{port}"] = (
                {"HTTPS": True},
                {"Handlers": {"/": {"Proxy": target}}},
            )
        case ("serve", https, "off"):
            port = https.removeprefix("--https=")
            del config["TCP"][port], config["Web"][f"{NAME}:{port}"]
        case _:
            sys.exit(f"unknown command: {arguments}")
    Path(file).write_text(json.dumps(config))


if __name__ == "__main__":
    main(*sys.argv[1:])
