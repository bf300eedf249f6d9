import pytest

from tests.support.refusal import refused
from truss_api.errors import Reason


@pytest.fixture(autouse=True)
def no_global_practices(shared_stack):
    yield
    (shared_stack.home.root / "TRUSS.md").unlink(missing_ok=True)


def echo(api, session_id, text):
    api.wait_turn(api.SendPrompt(session_id=session_id, text=text).turn)
    return api.items(session_id)[-1].text


def test_the_levels_are_joined_in_order_told_once_and_again_when_they_change(api, project):
    api.SetGlobalPractices(text="Be brief.")
    with refused(Reason.FILE_CHANGED):
        api.SetGlobalPractices(text="Be long.", previous_text="Another text.")
    project.write(
        {"TRUSS.md": b"\xef\xbb\xbfUse cents.\r\nAlways.\r\n", "a/b/truss.md": "Deepest.", "c/TRUSS.md": "Not"}
    )
    session_id = api.CreateSession(harness="fake", folder=str(project / "a/b")).session.id

    assert echo(api, session_id, "/status") == "echo: /status"
    told = echo(api, session_id, "Go.")
    assert "Be brief.\n\n## In this project\n\nUse cents.\nAlways.\n\n## In a/b/\n\nDeepest.\n</truss>\n\nGo." in told
    found = api.GetPractices(session_id=session_id)
    assert found.text == found.briefing.text and found.text in told
    assert [file.exists for file in found.files] == [True, True, False, True]

    api.CloseSession(session_id=session_id)
    assert echo(api, session_id, "On.") == "echo: On."
    project.write({"a/TRUSS.md": "Between."})
    assert "Between." in echo(api, session_id, "Again.")


def test_a_file_that_cannot_be_used_is_named_and_left_out(api, project, tmp_path):
    (tmp_path / "secret").write_text("A key")
    project.write(
        {"TRUSS.md": "Cents.".encode("utf-16"), "a/TRUSS.md": tmp_path / "secret", "a/b/TRUSS.md": "x" * 70_000}
    )
    session_id = api.CreateSession(harness="fake", folder=str(project / "a/b")).session.id

    assert echo(api, session_id, "Go.") == "echo: Go."
    assert [item.notice.title for item in api.items(session_id) if item.HasField("notice")] == [
        "TRUSS.md is left out. It is not UTF-8; save it as UTF-8.",
        "a/TRUSS.md is left out. It is a link to a file outside the project.",
        "a/b/TRUSS.md is left out. It is over 64 KiB.",
    ]


def test_a_file_is_read_in_any_case_and_a_near_miss_is_named(api, project):
    project.write({"TRUSS.md.txt": "Missed", "a/tRuss.Md": "Read.", "a/b/TRUSS.md": "First.", "a/b/truss.md": "Twin"})
    session_id = api.CreateSession(harness="fake", folder=str(project / "a/b")).session.id

    told = echo(api, session_id, "Go.")
    assert "Read." in told and "Missed" not in told
    notices = {item.notice.title for item in api.items(session_id) if item.HasField("notice")}
    twin = "a/b/truss.md is left out. TRUSS.md is read in its place; move its text there."
    tells_case = not (project / "a/TRUSS.md").exists()
    assert notices == {
        "TRUSS.md is left out. It is saved as TRUSS.md.txt; rename that to TRUSS.md.",
        *[twin] * tells_case,
    }
