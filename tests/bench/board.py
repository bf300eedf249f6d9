"""Opening a board of 5,000 cards."""

from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.bench._browsing import OPEN, workspace
from tests.bench._figures import Figure, milliseconds, percentile
from tests.support.cards import Card, new_project
from truss_api.v1 import task_pb2 as pb

CARDS = 5000


def run(stack):
    api = stack.start().api
    first = Card.add(stack, new_project(stack.project), title="Card 0").task

    def add(number):
        draft = {"project_id": first.project_id, "target": "main", "title": f"Card {number}", "risk": 1 + number % 4}
        draft |= {"labels": [f"label {number % 20}"], "brief": {"prompt": "A goal of some length. " * 40}}
        api.CreateTask(draft=draft | {"dependencies": [first.id] * (number % 3 == 0)}, planned=number % 3 == 1)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(1, CARDS)))
    with workspace(stack) as ui:
        times = []
        for _ in range(5):
            ui.command("Reset the layout")
            ui.page.reload()
            expect(ui.panel("welcome")).to_be_visible()
            times.append(ui.page.get_by_role("link", name="Board").evaluate(OPEN, ".board-card"))
        yield Figure("from the click to the cards, median of 5", percentile(times, 50), "ms", under=500)

        def move():
            api.MoveTask(task_id=first.id, column=pb.COLUMN_BLOCKED)
            left = f'[aria-label=Backlog] [data-task="{first.id}"]'
            ui.page.wait_for_function("selector => !document.querySelector(selector)", arg=left)

        yield Figure("a card's move, until the board shows it", milliseconds(move), "ms")
