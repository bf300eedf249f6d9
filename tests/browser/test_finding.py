"""From a match to its chat and the timeline, from the timeline to the chat, and from a day to its cost."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat import ChatPage
from tests.browser.played_chat import item

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("phone", [False, True], ids=["desk", "phone"])]
MARKED_WORDS = "[...CSS.highlights.get('found') ?? []].join()"


def test_a_match_is_marked_and_leads_to_the_timeline_which_leads_back(shared_stack, open_workspace, tmp_path, phone):
    api = shared_stack.api
    chat = api.CreateSession(harness="fake", folder=str(tmp_path), title="Refunds").session
    for text in ("Why is c++ (the Parser) slow?", *(f"Later {number}" for number in range(15))):
        api.wait_turn(api.SendPrompt(session_id=chat.id, text=text).turn)
    ui = open_workspace(shared_stack, phone=phone)

    def reply():
        return ui.open("search", text="c++ parser").get_by_role("option").filter(has_text="echo: Why")

    reply().click()
    marked = ui.panel("chat").locator(".chat-row[aria-current]")
    expect(marked).to_have_text("echo: Why is c++ (the Parser) slow?")
    ui.page.wait_for_function(f"() => {MARKED_WORDS} === 'c++,Parser'")

    hit = reply()
    ui.check_accessibility()
    hit.get_by_text("Timeline").click()
    entries = ui.panel("timeline").get_by_role("listbox").get_by_role("option")
    expect(entries.first).to_contain_text("Reply: echo: Why is c++")
    entries.filter(has_text="Send prompt: Why is c++").click()
    ui.button("Show in the chat").click()
    expect(marked.locator(".chat-prompt")).to_contain_text("Why is c++")
    expect(marked).to_be_in_viewport()
    api.DeleteSession(session_id=chat.id)


def test_a_day_is_read_without_hovering_and_a_chat_raises_its_own_budget(node, bare_stack, open_workspace, phone):
    api, ui = node.api, open_workspace(bare_stack, phone=phone)
    api.SetBudget(budget={"scope": "BUDGET_SCOPE_SESSION", "limit_usd": 4})
    chat = ChatPage(ui, node.new_session(title="Refunds"))
    node.emit(chat.id, *item("a", call={"model": "big", "cost_usd": 4.12}))
    api.SendPrompt(session_id=chat.id, text="Go on")
    expect(chat.button("Raise the budget…")).to_be_visible()
    chat.button("Raise the budget…").click()
    ui.submit("Save", US_dollars="9")
    assert node.take().start_turn.text == "Go on"
    expect(chat.button("Raise the budget…")).to_be_hidden()
    limits = {each.target_title: each.limit_usd for each in api.ListBudgets().budgets if each.limit_usd < 10}
    assert limits == {"": 4, "Refunds": 9}
    assert "Refunds" in bare_stack.trussctl("cost", "--by", "chat").stdout

    cost = ui.open("cost")
    cost.get_by_role("button", name="Day", exact=True).click()
    expect(cost.get_by_role("row")).to_contain_text(["Day", "$4.12"])
    days = cost.get_by_role("slider", name="Spending by day")
    if phone:
        days.locator("i").first.tap()
    else:
        days.press("ArrowLeft")
    expect(cost.get_by_text(": no calls")).to_be_visible()
    if phone:
        days.locator("i").last.tap()
    else:
        days.press("ArrowRight")
    expect(cost.get_by_text(": $4.12, 1 call")).to_be_visible()
    ui.check_accessibility()
