"""Runs rounds until enough faults or time have passed, and exits 1 at the first broken promise."""

import argparse
import contextlib
import itertools
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import psutil

from tests.chaos import pulls
from tests.chaos.faults import LETHAL, PASSING, FaultyStack
from tests.chaos.round import play
from tests.support import fake_agent
from tests.support.cards import new_project
from tests.support.forges.gitea import GiteaWorld

IN_NAMESPACE = "TRUSS_TEST_IN_MOUNT_NAMESPACE"
PASSING_A_ROUND = 4
SOAK_ROUND_SECONDS = 10
# How much the last quarter of a soak may hold above the second. The first is for warming up.
SLACK = {"MB": 10, "descriptors": 4, "processes": 1}


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults and their times, not the scheduling")
    parser.add_argument("--faults", type=int, default=0)
    parser.add_argument("--soak-minutes", type=float, default=0, help="spare the hub and node, and watch them grow")
    options = parser.parse_args()
    if IN_NAMESPACE not in os.environ:
        unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
        os.execvpe("unshare", [*unshare, *sys.orig_argv], os.environ | {IN_NAMESPACE: "1"})
    with (
        tempfile.TemporaryDirectory(prefix="truss-chaos-") as folder,
        GiteaWorld(Path(folder).resolve() / "forge") as world,
        contextlib.closing(FaultyStack(Path(folder).resolve(), random.Random(options.seed), world).start()) as stack,
    ):
        try:
            run(stack, options.faults, options.soak_minutes * 60)
        except BaseException:
            print(stack.output()[-20_000:])
            raise


def run(stack, faults, soak_seconds):
    fake_agent.install(stack.api)
    stack.baits.let_in()
    project = new_project(stack.root / "shop", {"work.txt": "good\n"})
    project.write({"unsaved.txt": "not committed\n", "ignored.local": "not tracked\n"})
    on_forge = pulls.new_project(stack)
    spared = ("hub_killed", "node_killed") if soak_seconds else ()
    passing, lethal = (
        shuffled(stack.dice, [name for name in kind if name not in spared]) for kind in (PASSING, LETHAL)
    )
    met, samples, start = Counter(), [], time.monotonic()
    while met.total() < faults or time.monotonic() - start < soak_seconds:
        chosen = [*itertools.islice(passing, PASSING_A_ROUND), next(lethal)]
        print(f"{time.monotonic() - start:5.0f} s  round {len(samples) + 1}: {', '.join(chosen)}", flush=True)
        play(stack, project, on_forge, chosen[:-1], chosen[-1])
        met.update(chosen)
        if soak_seconds:
            time.sleep(max(start + (len(samples) + 1) * SOAK_ROUND_SECONDS - time.monotonic(), 0))
        samples.append(held(stack))
    print(f"{met.total()} faults in {len(samples)} rounds broke no promise: {dict(sorted(met.items()))}")
    if soak_seconds:
        check_flat(samples)


def shuffled(dice, names):
    """Each comes once before any comes again."""
    while True:
        yield from dice.sample(names, len(names))


def held(stack):
    both = [psutil.Process(process.pid) for process in (stack.hub, stack.node)]
    return {
        "MB": sum(each.memory_info().rss for each in both) / 1e6,
        "descriptors": sum(each.num_fds() for each in both),
        "processes": sum(1 + len(each.children(recursive=True)) for each in both),
    }


def check_flat(samples):
    size, grown = len(samples) // 4, []
    for name, slack in SLACK.items():
        quarters = [median(each[name] for each in samples[n * size : (n + 1) * size]) for n in range(4)]
        print(f"{name} of hub and node, the median of each quarter: {', '.join(f'{each:.0f}' for each in quarters)}")
        grown += [name] * (quarters[3] > quarters[1] + slack)
    assert not grown, f"{' and '.join(grown)} grew"


if __name__ == "__main__":
    main()
