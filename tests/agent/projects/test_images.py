"""Both sides of a changed image, from each kind of diff."""

import os
import shutil
from pathlib import Path

import pytest

from tests.agent.projects.chat import Chat
from tests.agent.projects.test_git import diff
from tests.support.images import png
from tests.support.worktrees import WorktreeChat

RED, GREEN, BLUE = png(3, 2), png(4, 2, (0, 200, 0)), png(5, 2, (0, 0, 200))


def sides(patch):
    """Each one's bytes, or why there are none."""
    found = {field.name: side for field, side in patch.images.ListFields()}
    return [side and (side.problem or side.data) for side in map(found.get, ("before", "after"))]


def test_images_are_read_from_commits_the_index_and_the_disk(api, project, tmp_path):
    moved = os.urandom(500)
    project.init({"a.PNG": RED, "gone.png": GREEN, "old.gif": moved, "b.svg": "<svg/>", "c.bin": b"\0"})
    project.git("mv", "old.gif", "new.gif")
    project.write({"a.PNG": BLUE})
    project.git("add", "a.PNG")
    (project / "gone.png").unlink()
    (tmp_path / "outside").write_bytes(RED)
    project.write({"a.PNG": GREEN, "b.svg": "<svg></svg>", "c.bin": b"\0\0", "link.png": tmp_path / "outside"})
    project.write({"new.png": RED + b"new", "huge.png": bytes(7 * 2**20 + 1)})

    found = diff(api, project, images=True)
    assert {path: sides(patch) for path, patch in found.items() if patch.HasField("images")} == {
        "a.PNG": [RED, GREEN],
        "b.svg": [b"<svg/>", b"<svg></svg>"],
        "gone.png": [GREEN, None],
        "new.gif": [moved, moved],
        "new.png": [None, RED + b"new"],
        "huge.png": [None, "It is larger than 7 MiB."],
    }
    assert found["b.svg"].images.after.media_type == "image/svg+xml"
    assert sides(diff(api, project, "STAGED", images=True)["a.PNG"]) == [RED, BLUE]
    assert sides(diff(api, project, "COMMIT", commit="HEAD", images=True)["a.PNG"]) == [None, RED]

    unasked = diff(api, project)["a.PNG"]
    assert (sides(unasked), unasked.images.version) == ([None, None], found["a.PNG"].images.version)
    project.write({"a.PNG": BLUE})
    assert diff(api, project)["a.PNG"].images.version != unasked.images.version


@pytest.mark.slow
def test_images_in_lfs_show_as_images_in_a_checkout_a_turn_and_a_worktree(api, stack, project):
    project.init().git("lfs", "install", "--local")
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    project.commit({".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n", "a.png": RED, "blue": BLUE})
    project.commit({"a.png": GREEN})
    assert sides(diff(api, project, "COMMIT", commit="HEAD", images=True)["a.png"]) == [RED, GREEN]

    work = WorktreeChat.start(stack, project, "cp blue a.png")
    (response,) = api.ReadBranchDiff(worktree_id=work.id, images=True)
    assert sides(response.patch) == [GREEN, BLUE]

    chat = Chat(stack, project.root)
    (response,) = api.ReadCheckpointDiff(**chat.place, checkpoint_id=chat.run("cp blue a.png"), images=True)
    assert sides(response.patch) == [GREEN, BLUE]
    assert sides(diff(api, project, images=True)["a.png"]) == [GREEN, BLUE]

    shutil.rmtree(Path(project.root, ".git/lfs/objects"))
    assert "has not fetched it" in sides(diff(api, project, "COMMIT", commit="HEAD", images=True)["a.png"])[0]
