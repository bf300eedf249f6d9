"""The file tree and the editor."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.test_chat import HOSTILE
from tests.browser.workspace import WEB
from tests.support.waiting import wait_for


@pytest.fixture
def files(chat):
    chat.page.get_by_role("link", name="Files").click()
    expect(chat.ui.panel("files").get_by_role("tree")).to_be_visible()
    return chat.ui.panel("files")


def append(ui, text):
    ui.panel("editor").get_by_role("textbox").press("Control+End")
    ui.page.keyboard.insert_text(text)


@pytest.mark.slow
def test_the_tree_opens_folders_and_files_from_the_keyboard(ui, files):
    expect(files.get_by_role("treeitem")).to_have_text(["src", "README.md"])
    files.get_by_role("tree").press("ArrowRight")
    expect(files.get_by_role("treeitem")).to_have_text(["src", "cart.py", "README.md"])
    ui.page.keyboard.press("ArrowDown")
    ui.page.keyboard.press("Enter")
    expect(ui.panel("editor")).to_contain_text("def total():")
    ui.check_accessibility()


@pytest.mark.slow
def test_files_are_found_by_name_and_by_content(ui, files):
    files.get_by_role("searchbox").fill("crt")
    expect(files.get_by_role("option")).to_contain_text(["cart.py"])
    ui.button("Content").click()
    files.get_by_role("searchbox").fill("RETURN 1")
    files.get_by_role("option", name="src/cart.py:2").click()
    expect(ui.panel("editor").locator(".cm-activeLine")).to_contain_text("return 1")
    ui.button("Match case").click()
    expect(files).to_contain_text("Nothing matches")
    ui.command("README.md")
    expect(ui.panel("editor").get_by_role("heading", name="Shop")).to_be_visible()


@pytest.mark.slow
def test_a_file_is_made_renamed_and_trashed(ui, files, project):
    ui.button("New file").click()
    ui.submit("Save", Name="docs/plan.txt")
    expect(ui.tab("plan.txt")).to_be_visible()
    files.get_by_role("treeitem", name="plan.txt").click(button="right")
    ui.page.get_by_role("menuitem", name="Rename").click()
    ui.submit("Save", Name="docs/done.txt")
    expect(ui.tab("done.txt")).to_be_visible()
    files.get_by_role("treeitem", name="done.txt").click(button="right")
    ui.page.get_by_role("menuitem", name="trash").click()
    ui.submit("Move to trash")
    assert list((project / "docs").iterdir()) == []
    assert list(ui.stack.user_home.rglob("done.txt"))
    expect(ui.panel("editor")).to_contain_text("no longer on disk")


def test_a_save_keeps_the_mark_the_line_endings_and_the_mode(ui, edit, project):
    project.write({"run.sh": b"\xef\xbb\xbfone\r\ntwo\r\n"})
    (project / "run.sh").chmod(0o755)
    edit("run.sh")
    for line in ("three\n", "four\n"):
        append(ui, line)
        expect(ui.tab("run.sh").get_by_label("Not saved")).to_be_visible()
        ui.page.keyboard.press("Control+s")
        expect(ui.tab("run.sh").get_by_label("Not saved")).to_be_hidden()
    assert project.contents()["run.sh"] == (0o755, b"\xef\xbb\xbfone\r\ntwo\r\nthree\r\nfour\r\n")


@pytest.mark.slow
def test_unsaved_changes_outlast_a_closed_tab_and_a_reload(ui, edit, project):
    edit("src/cart.py")
    append(ui, "unsaved = 1\n")
    ui.page.keyboard.press("Alt+w")
    ui.submit("Close anyway")
    expect(edit("src/cart.py")).to_contain_text("unsaved = 1")
    ui.button("Save").click()
    wait_for(lambda: "unsaved" in (project / "src/cart.py").read_text(), "the save")


@pytest.mark.slow
def test_previews_run_and_load_nothing(ui, edit, project, model):
    port = model.url.rsplit(":", 1)[1]
    drawing = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>top.ran = 1</script>'
        f'<image href="{model.url}/image"/></svg>'
    )
    picture = (WEB / "public/icon-192.png").read_bytes()
    project.write({"a.md": HOSTILE.format(port=port), "b.svg": drawing, "c.png": picture, "d.bin": b"\0\xff"})
    requests = []
    ui.context.on("request", lambda request: requests.append(request.url))
    for name, shows in (
        ("a.md", "<script>"),
        ("b.svg", "9 \u00d7 9"),
        ("c.png", "192 \u00d7 192"),
        ("d.bin", "not UTF-8"),
    ):
        expect(edit(name)).to_contain_text(shows)
        assert ui.page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith((ui.url, "data:"))] == []


@pytest.mark.slow
def test_a_link_out_of_the_project_is_refused(edit, project, tmp_path):
    (tmp_path / "secret").write_text("the secret")
    project.write({"link": Path("../secret")})
    for path in ("link", "../secret"):
        editor = edit(path)
        expect(editor).to_contain_text("Could not read this file")
        expect(editor).not_to_contain_text("the secret")


@pytest.mark.slow
def test_it_links_to_the_users_own_editor(ui, edit, project):
    project.write({"a #1.txt": "text"})
    edit("a #1.txt")
    ui.button("Open in your own editor").click()
    link = ui.page.get_by_role("menuitem", name="VS Code")
    expect(link).to_have_attribute("href", f"vscode://file{project.root}/a%20%231.txt")
