"""Finds the benches, runs those that were asked for, and exits 1 if one fails or misses a target."""

import argparse
import contextlib
import dataclasses
import importlib
import json
import os
import pkgutil
import platform
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

import psutil

from tests import bench
from tests.support.stack import Stack


def main(arguments=None):
    modules = pkgutil.iter_modules(bench.__path__)
    known = sorted(module.name for module in modules if not module.name.startswith(("_", "test_")))
    parser = argparse.ArgumentParser("python -m tests.bench", description="Measures Truss against its targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures to this file")
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no bench {unknown[0]}; choose from {', '.join(known)}")

    machine = describe_machine()
    print(machine)
    figures, faults = {}, []
    for name in options.names or known:
        figures[name] = []
        try:
            for figure in measure(name):
                print(row(figure), flush=True)
                figures[name].append(dataclasses.asdict(figure))
                if figure.missed:
                    faults.append(f"{name} missed a target: {figure.name}")
        except Exception:
            traceback.print_exc()
            faults.append(f"{name} failed")
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "benches": figures, "faults": faults}, indent=2))
    print("", *faults or ["Every target was met."], sep="\n")
    return 1 if faults else 0


def measure(name):
    module = importlib.import_module(f"{bench.__name__}.{name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="truss-bench-") as folder,
        contextlib.closing(Stack(Path(folder).resolve())) as stack,
    ):
        yield from module.run(stack)


def row(figure):
    decimals = 0 if isinstance(figure.value, int) or abs(figure.value) >= 100 else 1 if abs(figure.value) >= 10 else 2
    verdict = figure.target and f"{'MISSED' if figure.missed else 'met':<7}{figure.target}"
    return f"  {figure.name:<58}{figure.value:>10,.{decimals}f} {figure.unit:<6}{verdict}".rstrip()


def describe_machine():
    return (
        f"{processor()}, {psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB; "
        f"{platform.system()} {platform.machine()}; Python {platform.python_version()}; "
        f"load {os.getloadavg()[0]:.1f} at the start"
    )


def processor():
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


if __name__ == "__main__":
    sys.exit(main())
