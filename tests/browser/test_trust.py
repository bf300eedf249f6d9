import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.support import trusting
from tests.support.waiting import wait_for


@pytest.mark.slow
def test_a_project_is_trusted_on_its_card_and_no_longer_from_its_menu(ui, project):
    trusting.install(ui.stack)
    chat = ChatPage(ui, trusting.start_chat(ui.stack, project.path))
    chat.send(trusting.SAY_TRUST)
    expect(chat.card).to_contain_text("wary.json (hooks, env)")
    expect(chat.card.get_by_role("button")).to_have_text(["Trust this project", "Go on without them"])
    chat.button("Trust this project").click()
    wait_for(lambda: trusting.told(project.path) == "yes", "the agent to start, trusted")
    chat.expect_idle()

    ui.command("Stop trusting the project…")
    ui.submit("Stop trusting")
    chat.send(trusting.SAY_TRUST)
    wait_for(lambda: trusting.told(project.path) == "no", "the agent to start again, untrusted")
    expect(chat.log).to_contain_text("runs without this project's own settings")
