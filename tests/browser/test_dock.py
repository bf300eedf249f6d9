from playwright.sync_api import expect


def test_a_panel_has_a_url(ui):
    expect(ui.open("welcome")).to_contain_text("Welcome to Truss")
    expect(ui.tab("Welcome")).to_be_visible()
    ui.check_accessibility()
