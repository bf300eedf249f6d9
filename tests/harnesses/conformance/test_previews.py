import json

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import requests, script
from tests.previews.serving import Served, project_with, reported, serve
from tests.support.scripted_model import Step
from tests.support.waiting import free_port, wait_for


@pytest.mark.slow
def test_it_starts_its_preview_and_only_its_commands_port_is_offered(rig, tmp_path):
    stack, port = rig.stack, free_port()
    chat = Chat.allowing_all(rig, folder=project_with(tmp_path / "shop", web=serve()).root)
    prompt = script(rig, *rig.truss("start_preview"), *rig.shell(serve(port=port)), Step("Done."))
    turn = chat.send(prompt)
    wait_for(lambda: any(row.session_id == chat.id for row in reported(stack).values()), "the offer", 120)
    web, offered = stack.api.ListPreviews(place={"work_id": chat.id}).previews
    assert (web.name, offered.name) == ("web", str(port))

    told = Served(stack, chat.id, offered.name).in_a_browser(fetch=f"http://localhost:{web.port}/")
    assert told["fetched"]["env"]["PORT"] == str(web.port)
    stack.api.StopPreview(preview_id=offered.id)
    chat.finish(turn)
    assert f"web is running at http://localhost:{web.port}/" in json.dumps(requests(rig, prompt))
    stack.api.StopPreview(preview_id=web.id)
