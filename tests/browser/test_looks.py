"""Files show as they look: Markdown, images in diffs, HTML, and the lines that a chat names."""

import pytest
from playwright.sync_api import expect

from tests.browser.hand import Hand
from tests.support.images import png

FILLER = "".join(f"Paragraph {number}.\n\n" for number in range(80))
LINES = "".join(f"line {number}\n" for number in range(1, 301))
GUIDE = f"""\ufeff---
title: The guide
---
# Guide

<p align="center"><img src="/art/logo.png" alt="Logo" width="60"></p>

![Chart](../art/a%20chart.png) ![Lost](lost.png) ![Outside](../../outside.png) [![Badge](/art/logo.png)](#set-up--use)

[Down](#set-up--use) [Nowhere](#nowhere) [Top file](/a.txt) [Other](other.md#later) [Line](../src/long.py#L200)
[Folder](../src)

{FILLER}
## Set-up & use

{FILLER}"""


def width_of(image):
    expect(image).to_be_visible()
    return image.evaluate("image => image.decode().then(() => image.naturalWidth)")


def expect_at_line(ui, text):
    line = ui.panel("editor").locator(".cm-activeLine")
    expect(line).to_have_text(text)
    expect(line).to_be_in_viewport()


@pytest.mark.slow
def test_markdown_draws_the_projects_images_and_follows_its_links(ui, edit, project):
    (project.path.parent / "outside.png").write_bytes(png(9, 9))
    project.write({"docs/guide.md": GUIDE.replace("\n", "\r\n"), "docs/other.md": f"{FILLER}# Later\n\n{FILLER}"})
    project.write({"art/logo.png": png(90, 30), "art/a chart.png": png(200, 80), "a.txt": "At the top"})
    project.write({"src/long.py": LINES})
    editor = edit("docs/guide.md")
    expect(editor.get_by_role("region", name="Front matter")).to_contain_text("title: The guide")
    expect(editor.get_by_role("heading")).to_have_text(["Guide", "Set-up & use"])
    assert width_of(editor.get_by_alt_text("Chart")) == 200
    assert width_of(editor.get_by_alt_text("Logo")) == 90
    assert editor.get_by_alt_text("Logo").bounding_box()["width"] == 60
    expect(editor.get_by_role("img", name="Image, not loaded")).to_have_count(2)
    project.write({"art/a chart.png": png(120, 80, (0, 90, 200))})
    expect(editor.get_by_alt_text("Chart")).to_have_js_property("naturalWidth", 120)
    ui.check_accessibility()

    ui.button("Nowhere").click()
    expect(ui.page.locator(".toast")).to_contain_text("no heading")
    ui.button("Down").click()
    expect(editor.get_by_role("heading", name="Set-up & use")).to_be_in_viewport()
    ui.button("Other").click()
    expect(editor.get_by_role("heading", name="Later")).to_be_in_viewport()
    ui.tab("guide.md").click()
    Hand(ui.page).press(ui.button("Top file"))()
    expect(editor).to_contain_text("At the top")
    expect(ui.tab("a.txt")).to_have_count(1)
    ui.tab("guide.md").click()
    ui.button("Line").click()
    expect_at_line(ui, "line 200")
    ui.tab("guide.md").click()
    ui.button("Folder").click()
    expect(ui.panel("files").get_by_role("treeitem", name="long.py")).to_be_visible()


@pytest.mark.slow
def test_a_line_that_a_chat_names_opens_there(ui, chat, project):
    project.write({"src/app.py": LINES, "a/twin.py": LINES, "b/twin.py": LINES.upper(), "shot.png": png(70, 40)})
    said = "See src/app.py:120, `app.py:250:3`, [this](src/app.py#L30), [at app.py:9](src/app.py),"
    said += " twin.py:7 and gone.py:1. ![Shot](shot.png)"
    output = {"type": "text", "text": "\x1b[96msrc/app.py\x1b[0m:\x1b[93m77\x1b[0m - no"}
    call = {
        "toolCallId": "1",
        "title": "tsc",
        "status": "completed",
        "content": [{"type": "content", "content": output}],
    }
    chat.play({"say": said}, {"update": {"sessionUpdate": "tool_call", **call}})
    assert width_of(chat.replies.get_by_alt_text("Shot")) == 70
    chat.expect_idle()

    def press(name):
        ui.page.locator(f".sidebar a[href*='{chat.id}']").first.click()
        chat.button(name).last.click()  # the prompt has it too

    for name, line in (("src/app.py:120", 120), ("this", 30), ("at app.py:9", 9), ("app.py:250:3", 250)):
        press(name)
        expect_at_line(ui, f"line {line}")
    ui.panel("editor").get_by_role("textbox").press_sequentially("!")
    expect_at_line(ui, "li!ne 250")
    press("twin.py:7")
    Hand(ui.page).press(ui.button("Open b/twin.py"))()
    expect_at_line(ui, "LINE 7")
    press("gone.py:1")
    expect(ui.page.locator(".toast")).to_contain_text("The project has no file gone.py")
    chat.row("tsc").locator(".fold-button").click()
    press("src/app.py:77")
    expect_at_line(ui, "line 77")


@pytest.mark.slow
def test_a_changed_image_shows_before_and_after(ui, chat, project, model):
    drawing = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="9"><script>top.ran = 1</script>'
        f'<image href="{model.url}/image"/></svg>'
    )
    project.commit({"a.png": png(160, 60), "b.svg": drawing.format(8), "c.png": png(7, 7), "next": png(200, 80)})
    requests = []
    ui.context.on("request", lambda request: requests.append(request.url))
    chat.play({"run": "cp next a.png"})
    chat.button("Review").click()
    changes = ui.panel("changes")
    assert [width_of(changes.get_by_alt_text(f"{side}: a.png")) for side in ("Before", "After")] == [160, 200]
    expect(changes).not_to_contain_text("A binary file")
    ui.check_accessibility()
    Hand(ui.page).press(ui.button("Swipe"))()
    changes.get_by_role("slider").fill("20")
    expect(changes.get_by_alt_text("After: a.png").locator("..")).to_have_css("clip-path", "inset(0px 0px 0px 20%)")

    project.write({"b.svg": drawing.format(12), "d.png": b"\0no image"})
    (project / "c.png").unlink()
    git = ui.open("git", host=ui.stack.api.ListHosts().hosts[0].id, root=project.root)
    assert width_of(git.get_by_alt_text("After: a.png")) == 200
    project.write({"a.png": png(30, 80)})
    expect(git.get_by_alt_text("After: a.png")).to_have_js_property("naturalWidth", 30)
    for name, shows in (("b.svg", "12 \u00d7 9"), ("c.png", "Deleted7 \u00d7 7"), ("d.png", "cannot draw")):
        git.get_by_role("region", name=name).scroll_into_view_if_needed()
        expect(git.get_by_role("region", name=name)).to_contain_text(shows)
    expect(git.get_by_role("region", name="b.svg")).to_contain_text("<script>")
    assert ui.page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith((ui.url, "data:"))] == []


@pytest.mark.slow
def test_an_html_file_opens_rendered_and_follows_edits(ui, edit, project):
    page = (
        '<!doctype html><title>A</title><link rel="stylesheet" href="/look.css"><h1>{}</h1><p id="ran"></p>'
        '<img alt="Logo" src="../logo.png"><a href="next.html">Next</a><script type="module" src="a.js"></script>'
    )
    script = 'document.querySelector("#ran").textContent = `${(await fetch("/.env")).status} at ${origin}`;'
    project.write({"my site/index.html": page.format("First"), "my site/next.html": "<h1>Second</h1>"})
    project.write({"my site/a.js": script, "my site/look.css": "h1 { color: rgb(1, 2, 3) }"})
    project.write({"logo.png": png(40, 20), ".env": "KEY=1", ".hidden/a.html": "<h1>Hidden</h1>"})
    ui.expect_errors("404")
    editor = edit("my site/index.html")
    frame = editor.frame_locator("iframe")
    heading = frame.get_by_role("heading")
    expect(heading).to_have_css("color", "rgb(1, 2, 3)")
    assert width_of(frame.get_by_alt_text("Logo")) == 40
    expect(frame.locator("#ran")).to_contain_text("404 at http")
    assert frame.locator("#ran").text_content() != f"404 at {ui.url}"

    project.write({"my site/look.css": "h1 { color: rgb(4, 5, 6) }"})
    expect(heading).to_have_css("color", "rgb(4, 5, 6)")
    project.write({"my site/index.html": page.format("Edited")})
    expect(heading).to_have_text("Edited")

    hand = Hand(ui.page)
    frame.get_by_role("link").click()
    expect(heading).to_have_text("Second")
    hand.press(ui.button("Back to index.html"))()
    expect(heading).to_have_text("Edited")
    heading.evaluate("heading => heading.textContent = 'Touched'")
    hand.press(ui.button("Reload the page"))()
    expect(heading).to_have_text("Edited")
    with ui.context.expect_page() as opened:
        hand.press(ui.button("Open the page in a tab"))()
    expect(opened.value.get_by_role("heading")).to_have_text("Edited")
    opened.value.close()

    ui.button("Edit").click()
    expect(editor.get_by_role("textbox")).to_contain_text("<h1>Edited</h1>")
    expect(edit(".hidden/a.html")).to_contain_text("This page is not shown")
