"""The editor loses nothing: not an agent's lines, not unsaved text, and not a file's encoding."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_files import append
from tests.support.waiting import wait_for

LINES = [f"line {number}\n" for number in range(1, 201)]


def lines_with(**changed):
    return "".join(changed.get(f"n{number}", line) for number, line in enumerate(LINES, 1))


def save(ui, project, path, content):
    ui.page.keyboard.press("Control+s")
    wanted = content if isinstance(content, bytes) else content.encode()
    wait_for(lambda: (project / path).read_bytes() == wanted, "the save")
    expect(ui.page.get_by_label("Not saved")).to_have_count(0)


def type_on_line_one(ui, text):
    ui.panel("editor").get_by_role("textbox").press("Control+Home")
    ui.page.keyboard.type(text)


@pytest.mark.slow
def test_undo_takes_back_only_my_typing_and_a_save_merges(ui, edit, project):
    project.write({"a.txt": lines_with()})
    editor = edit("a.txt")
    type_on_line_one(ui, "mine ")
    save(ui, project, "a.txt", lines_with(n1="mine line 1\n"))
    project.write({"a.txt": "above\n" + lines_with(n1="mine line 1\n", n180="agent\n")})
    expect(editor).to_contain_text("above")
    ui.page.keyboard.press("Control+z")
    expect(editor).not_to_contain_text("mine")
    project.write({"a.txt": "above\n" + lines_with(n1="mine line 1\n", n2="next\n", n180="agent\n")})
    save(ui, project, "a.txt", "above\n" + lines_with(n2="next\n", n180="agent\n"))
    ui.page.keyboard.press("Control+Shift+z")
    save(ui, project, "a.txt", "above\n" + lines_with(n1="mine line 1\n", n2="next\n", n180="agent\n"))


@pytest.mark.slow
def test_overlapping_edits_are_settled_side_by_side_however_often(ui, edit, project):
    project.write({"a.txt": lines_with()})
    edit("a.txt")
    type_on_line_one(ui, "mine ")
    project.write({"a.txt": lines_with(n1="theirs\n", n9="apart\n")})
    ui.button("Save").click()
    expect(ui.dialog.locator(".diff-pair > *")).to_contain_text(["theirs", "mine line 1"])
    expect(ui.dialog.get_by_role("button", name="Save")).to_be_disabled()
    ui.check_accessibility()
    ui.button("Mine").click()
    project.write({"a.txt": lines_with(n1="again\n", n9="apart\n")})
    ui.dialog.get_by_role("button", name="Save").click()
    expect(ui.dialog.locator(".diff-pair > *")).to_contain_text(["again", "mine line 1"])
    expect(ui.page.locator("body")).not_to_contain_text("@@")
    assert (project / "a.txt").read_text() == lines_with(n1="again\n", n9="apart\n")
    ui.button("Both").click()
    ui.submit("Save")
    wait_for(lambda: (project / "a.txt").read_text() == lines_with(n1="again\nmine line 1\n", n9="apart\n"), "the save")


@pytest.mark.slow
def test_unsaved_text_follows_a_rename_made_here_or_elsewhere(ui, edit, project):
    edit("src/cart.py")
    append(ui, "unsaved = 1\n")
    ui.page.keyboard.press("Alt+w")
    ui.submit("Close anyway")
    files = ui.open("files", host=ui.stack.api.ListHosts().hosts[0].id, root=project.root)
    files.get_by_role("treeitem", name="src").click(button="right")
    ui.page.get_by_role("menuitem", name="Rename").click()
    ui.submit("Save", Name="lib")
    project.write({"lib/cart.py": "# moved\ndef total():\n    return 1\n"})
    (project / "lib/cart.py").rename(project / "lib/basket.py")
    files.get_by_role("button", name="lib/cart.py").click()
    expect(ui.panel("editor")).to_contain_text("unsaved = 1")
    ui.button("It was renamed…").click()
    ui.submit("Save", Name="lib/basket.py")
    expect(ui.panel("editor")).to_contain_text("has changed on disk")
    save(ui, project, "lib/basket.py", "# moved\ndef total():\n    return 1\nunsaved = 1\n")
    expect(files).not_to_contain_text("Not saved")


@pytest.mark.slow
def test_a_save_in_another_tab_has_this_tabs_text_too(ui, edit, project):
    editor = edit("src/cart.py")
    other = ui.context.new_page()
    other.goto(ui.page.url)
    expect(other.get_by_role("textbox", name="cart.py")).to_contain_text("return 1")
    append(ui, "here = 1\n")
    ui.page.keyboard.press("Alt+w")
    expect(other.get_by_role("textbox", name="cart.py")).to_contain_text("here = 1")
    ui.submit("Close anyway")
    other.get_by_role("textbox", name="cart.py").press("Control+End")
    other.keyboard.insert_text("there = 2\n")
    other.keyboard.press("Control+s")
    wait_for(lambda: (project / "src/cart.py").read_text().endswith("here = 1\nthere = 2\n"), "the save")
    edit("src/cart.py")
    expect(editor).to_contain_text("there = 2")
    expect(ui.button("Save")).to_be_disabled()


@pytest.mark.slow
def test_with_storage_full_nothing_claims_that_text_is_kept(ui, edit, project):
    editor = edit("src/cart.py")
    ui.page.evaluate("""() => {
        for (let size = 2 ** 23, n = 0; size >= 1; n++) {
            try { localStorage.setItem(n, "x".repeat(size)) } catch { size /= 2 }
        }
    }""")
    append(ui, "unsaved = 1\n")
    expect(editor).to_contain_text("no room")
    ui.page.keyboard.press("Alt+w")
    expect(ui.dialog).to_contain_text("lost if you close or reload the page")
    ui.submit("Close anyway")
    with ui.page.expect_event("dialog") as leaving:
        ui.page.evaluate("setTimeout(() => location.reload())")
    leaving.value.dismiss()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "encoding", "mark"), [("Latin-1", "latin-1", ""), ("UTF-16 LE", "utf-16-le", "\ufeff")]
)
def test_a_file_is_opened_and_saved_in_the_encoding_that_was_chosen(ui, edit, project, name, encoding, mark):
    project.write({"a.txt": f"{mark}café\r\n".encode(encoding)})
    expect(edit("a.txt")).to_contain_text("not UTF-8 text")
    ui.button("Encoding: UTF-8").click()
    ui.page.get_by_role("menuitemradio", name=name).click()
    append(ui, "thé\n")
    save(ui, project, "a.txt", f"{mark}café\r\nthé\r\n".encode(encoding))
    expect(edit("a.txt")).to_contain_text("thé")
