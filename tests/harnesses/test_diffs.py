import random
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from truss_agent.harnesses.diffs import patch_diff, text_diff

LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- c\n", "++ d\n", "e\r\n", "f\u2028g\n", "@@\n"]), max_size=25)


def applied(folder, old, diff):
    """What git makes of `old` with the diff's patch."""
    (folder / "f").write_bytes(old.encode())
    if patch := diff.patch.text:
        subprocess.run(["git", "apply"], input=f"--- a/f\n+++ b/f\n{patch}".encode(), cwd=folder, check=True)
    return (folder / "f").read_bytes().decode()


@settings(max_examples=60)
@given(LINES, LINES, st.sampled_from(["", "unended"]))
def test_git_applies_the_patch(tmp_path_factory, old, new, tail):
    old, new = "".join(old) + "last\n", "".join(new) + tail
    assert applied(tmp_path_factory.mktemp("diff"), old, text_diff("/f", old, new)) == new


def test_a_fragment_has_no_remark_on_its_last_line():
    assert text_diff("/f", "one", "two").patch.text == "@@ -1,1 +1,1 @@\n-one\n+two\n"
    assert text_diff("/f", "", "new").patch.text == "@@ -0,0 +1,1 @@\n+new\n"


def test_a_large_file_keeps_a_small_change_small_and_shows_a_shuffle_as_a_rewrite(tmp_path):
    lines = [f"line {number}\n" for number in range(50_000)]
    old = "".join(lines)
    small = text_diff("/f", old, "".join(["first\n", *lines[1:-1]]))
    assert (small.added, small.removed) == (1, 2)

    random.Random(1).shuffle(lines)
    rewrite = text_diff("/f", old, "".join(lines))
    assert (rewrite.added, rewrite.removed) == (50_000, 50_000)
    assert applied(tmp_path, old, rewrite) == "".join(lines)


def test_a_patch_loses_its_headers_but_not_lines_that_look_like_them():
    diff = patch_diff("/f", "Index: f\n--- f\n+++ f\n@@ -1 +1,2 @@\n--- old\n+++ new\n+more\n")
    assert (diff.patch.text, diff.added, diff.removed) == ("@@ -1 +1,2 @@\n--- old\n+++ new\n+more\n", 2, 1)
