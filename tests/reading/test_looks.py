"""What a diff has beyond an earlier look at it, in real repositories."""

import pytest

from tests.support.checkout import Checkout
from truss_agent.features.worktrees import looks
from truss_agent.machine.git.runner import Git
from truss_api.v1.reading_pb2 import Look

POEM = "".join(f"line {number}\n" for number in range(1, 21))


@pytest.fixture
def project(tmp_path):
    project = Checkout(tmp_path).init({"poem.txt": POEM, "other.txt": "other\n", "gone.txt": "gone\n"})
    project.git("switch", "-c", "work")
    return project


def look_at(project):
    return Look(base=project.git("merge-base", "main", "work"), content=project.git("rev-parse", "work"))


def on_main(project, files):
    project.git("switch", "main")
    project.commit(files, "News")
    project.git("switch", "work")


async def patches(project, seen=None):
    git, now = Git.at_top(project.root), look_at(project)
    start = await looks.as_seen(git, seen, now.base) if seen else ""
    return {patch.change.path: patch async for patch in (await looks.comparison(git, now, [], start)).patches(0)}


async def lines_since(project, seen):
    found = await patches(project, seen)
    return {path: [line for line in each.hunks.splitlines() if line[0] != "@"] for path, each in found.items()}


@pytest.mark.parametrize("way", ["merge", "rebase"])
async def test_the_targets_news_is_left_out_but_undoing_it_is_not(project, way):
    project.commit({"poem.txt": POEM.replace("line 2\n", "mine\n"), "seen.txt": "seen\n"})
    seen = look_at(project)
    on_main(project, {"poem.txt": POEM.replace("line 19", "theirs"), "other.txt": "news\n", "new.txt": "news\n"})
    project.git(way, "main")
    assert await lines_since(project, seen) == {}

    project.commit({"poem.txt": (project / "poem.txt").read_text() + "more\n", "other.txt": "other\n"})
    assert await lines_since(project, seen) == {"poem.txt": ["+more"], "other.txt": ["-news", "+other"]}


async def test_a_file_that_conflicted_shows_its_whole_change(project):
    project.commit({"poem.txt": POEM.replace("line 2\n", "mine\n"), "gone.txt": "kept\n", "seen.txt": "seen\n"})
    seen = look_at(project)
    project.git("switch", "main")
    project.git("rm", "gone.txt")
    on_main(project, {"poem.txt": POEM.replace("line 2\n", "theirs\n")})
    project.git("merge", "main", check=False)
    project.commit({"poem.txt": POEM.replace("line 2\n", "both\n")})
    assert await lines_since(project, seen) == {"poem.txt": ["-theirs", "+both"], "gone.txt": ["+kept"]}


async def test_a_file_has_one_version_in_both_diffs_until_either_side_of_it_changes(project):
    project.commit({"poem.txt": "first\n"})
    seen = look_at(project)
    project.commit({"poem.txt": "second\n"})
    version = (await patches(project))["poem.txt"].version
    assert (await patches(project, seen))["poem.txt"].version == version

    project.commit({"other.txt": "more\n"})
    assert (await patches(project))["poem.txt"].version == version
    on_main(project, {"poem.txt": "theirs\n"})
    project.git("merge", "--strategy=ours", "main")
    assert (await patches(project))["poem.txt"].version != version


async def test_a_look_that_the_host_lacks_leaves_nothing_out(project):
    project.commit({"poem.txt": "first\n"})
    assert list(await patches(project, Look(base=look_at(project).base, content="1" * 40))) == ["poem.txt"]
