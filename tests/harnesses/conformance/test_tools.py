import json

from tests.harnesses.chat import Chat
from tests.harnesses.conformance.steps import costly
from tests.support.checkout import Checkout
from tests.support.scripted_model import Step


@costly
def test_it_files_todos_as_itself_and_its_model_is_told_the_practices(rig, tmp_path):
    api, model = rig.stack.api, rig.model
    project = Checkout(tmp_path / "shop").init({"TRUSS.md": "Amounts are cents.", "api/TRUSS.md": "Version routes."})
    chat = Chat.allowing_all(rig, folder=str(project / "api"))

    def files(title):
        chat.run(model.script(title, *rig.truss("file_todo", title=title, deadline="2031-01-05"), Step("Filed.")))
        return json.dumps(next(call for call in reversed(model.calls) if call.script == title).body)

    request = files("first")
    assert 0 < request.index("Amounts are cents.") < request.index("Version routes.")
    assert request.count("Amounts are cents.") == 1
    as_instructions = api.GetPractices(session_id=chat.id).briefing.as_instructions
    assert as_instructions == (rig.name in ("claude", "mm"))

    project.write({"TRUSS.md": "Amounts are decimals."})
    chat.configure(model=rig.other_model[0])
    assert "Amounts are decimals." in files("second")
    todos = api.ListTodos(project_id=chat.session.project_id).todos
    assert [(todo.title, todo.owner) for todo in todos] == [("first", chat.id), ("second", chat.id)]
    assert todos[0].author == f"{rig.name} in session {chat.id[:8]}"


@costly
def test_it_is_told_its_limits_and_goes_on_with_a_path_that_it_asked_for(rig, tmp_path):
    model, project = rig.model, Checkout(tmp_path / "shop").init({"a.txt": ""})
    Checkout(rig.stack.user_home).write({".kube/config": "a cluster"})
    asking = rig.truss("request_access", path="~/.kube", access="read", reason="To deploy.")
    copying = rig.shell(f"cp {rig.stack.user_home}/.kube/config {project.root}/got")
    chat = Chat.allowing_all(rig, folder=project.root)

    turn = chat.send(model.script("asks", *asking, Step("Waiting."), *copying, Step("Copied.")))
    chat.allow(chat.approval())
    chat.finish(turn)
    assert (project / "got").read_text() == "a cluster"
    request = json.dumps(next(call for call in reversed(model.calls) if call.script == "asks").body)
    assert "Truss runs you in a sandbox" in request
    assert request.index("End your turn now") < request.index("Waiting.") < request.index("Go on with the task")
