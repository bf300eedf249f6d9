"""Approvals, questions and grants, with a terminal and without."""

import json

from tests.clients.driver import exit_status
from tests.support.fake_agent import script

CHOICES = [{"optionId": name.lower(), "name": f"Way {name}", "kind": "allow_once"} for name in "ABC"]
THREE_WAYS = {
    "method": "session/request_permission",
    "params": {"toolCall": {"toolCallId": "t", "title": "Deploy", "kind": "other"}, "options": CHOICES},
}
FIELDS = {
    "database": {"type": "string", "title": "Which database?", "enum": ["sqlite", "postgres"]},
    "replicas": {"type": "integer", "title": "How many replicas?"},
}
FORM = {
    "method": "elicitation/create",
    "params": {
        "mode": "form",
        "message": "Set-up",
        "requestedSchema": {"type": "object", "properties": FIELDS, "required": list(FIELDS)},
    },
}


def test_without_a_terminal_it_shows_the_whole_command_and_waits_and_a_denial_never_reads_as_a_run(cli):
    command = f"touch ran #\x1b[2K\r{'.' * 70_000}\necho \u202ethe end"
    run = cli.start("run", "-H", "fake", script({"shell": command}))
    approval = cli.approval()
    run.wait_to_say(f"trussctl approval allow {approval.id}")
    whole = f"  | touch ran #\\x1b[2K\\r{'.' * 70_000}\n  | echo \\u202ethe end\n"
    assert whole in run.stderr
    assert whole in cli.out("approval", "list")
    assert cli.json("approval", "show", approval.id[:10])[0]["tool"]["command"]["text"] == command
    assert "maybe" in cli.refusal("approval", "allow", approval.id, "--option", "maybe")

    assert cli.out("approval", "deny", approval.id, "--note", "not today") == ""
    assert run.wait() == 0
    assert not (cli.folder / "ran").exists()
    for output in (run.stderr, cli.out("session", "log", approval.session_id)):
        assert "[denied, not run] $ touch ran" in output
        assert "not today" in output
        assert not any(mark in output for mark in ("[ran", "[running", "[failed", "\x1b"))
    cli.refusal("approval", "allow", approval.id)


def test_a_terminal_offers_every_option_and_takes_no_answer_typed_ahead(cli):
    terminal = cli.terminal("run", "-H", "fake", script({"request": THREE_WAYS}))
    terminal.sendline("1")
    for text in ("1. Way A", "2. Way B", "3. Way C", "Allow?"):
        terminal.expect_exact(text)
    terminal.sendline("y")
    terminal.expect_exact("Allow?")
    terminal.sendline("3")
    assert exit_status(terminal) == 0
    assert '"optionId": "c"' in terminal.before


def test_the_prompt_goes_away_when_someone_else_answers(cli):
    terminal = cli.terminal("run", "-H", "fake", script({"shell": "touch first"}, {"shell": "touch second"}))
    terminal.expect_exact("Allow?")
    terminal.send("y")
    cli("approval", "allow", cli.approval().id)
    for text in ("\r\x1b[K", "Allowed by", "| touch second", "Allow?"):
        terminal.expect_exact(text)
    terminal.sendline("n too risky")
    assert exit_status(terminal) == 0
    assert "too risky" in terminal.before
    assert [path.name for path in cli.folder.iterdir()] == ["first"]


def test_questions_are_answered_at_a_terminal_or_by_command(cli):
    terminal = cli.terminal("run", "-H", "fake", script({"request": FORM}))
    for question, answer in (("2. postgres", "2"), ("How many replicas?", "3")):
        terminal.expect_exact(question)
        terminal.sendline(answer)
    assert exit_status(terminal) == 0
    assert json.dumps({"database": "postgres", "replicas": 3}) in terminal.before

    run = cli.start("session", "send", cli.sessions()[0].id, script({"request": FORM}))
    approval = cli.approval()
    run.wait_to_say(f"trussctl approval answer {approval.id} 1=ANSWER 2=ANSWER")
    assert "no terminal" in cli.refusal("approval", "answer", approval.id, status=2)
    cli("approval", "answer", approval.id, "1=SQLite", "2=1")
    assert run.wait() == 0
    assert json.loads(run.stdout)["content"] == {"database": "sqlite", "replicas": 1}


def test_grants_answer_until_they_are_revoked(cli):
    turn = cli.begin(script({"shell": "touch a"}, {"shell": "touch a"}))
    cli("approval", "allow", cli.approval().id, "--always", "session")
    cli.api.wait_turn(turn)
    assert "2h" in cli.refusal("grant", "add", "ls *", "--session", turn.session_id, "--expires", "soon", status=2)
    grant_id = cli.out("grant", "add", "ls *", "--project", cli.folder.name, "--expires", "2h")
    (grant,) = [row for row in cli.out("grant", "list").splitlines() if row.startswith(grant_id)]
    assert grant.split()[1:] == ["execute", "ls", "*", "project", cli.folder.name, "in", "2h", "0"]
    assert f"grant {grant_id[:8]} (ls *)" in cli("session", "send", turn.session_id, script({"shell": "ls -l"})).stderr

    cli("grant", "revoke", grant_id)
    cli.api.SendPrompt(session_id=turn.session_id, text=script({"shell": "ls -l"}))
    assert cli.approval().id == cli.out("approval", "list", "--session", turn.session_id, "-q")
    cli("session", "close", turn.session_id)
