"""A day's use of 0.1.0's commands, through `trussctl` alone, so that any later release can play it too."""

import contextlib
import json
from pathlib import Path

from tests.releases.recording import Recorder
from tests.releases.unsent import put_agent_on_path
from tests.support.cards import GOOD_WORK, doing, new_project
from tests.support.checkout import Checkout
from tests.support.fake_agent import script
from tests.support.forges.smart_http import Listener, Reply
from tests.support.scripted_model import ScriptedModel, Step, ToolCall
from tests.support.waiting import wait_for

# One changes the machine's own services, and the other is a screen.
NOT_PLAYED = {"service install", "service uninstall", "tui"}
# It does for a notification's target, and for Nomad when that is asked about its job.
WILLING = Reply(200, json.dumps({"Type": "batch", "ParameterizedJob": {"Payload": "required"}}).encode())


def play(stack):
    """Returns its Recorder. The stack has nothing running yet."""
    put_agent_on_path(stack)
    stack.link("trussctl", stack.scripts / "trussctl")
    project = new_project(stack.project, {"notes.txt": "one\n", "AGENTS.md": "Be brief.\n"})
    truss = Recorder(stack)
    with ScriptedModel() as model, contextlib.closing(Listener(lambda request: WILLING)) as willing:
        truss.keep("willing", willing.url.removeprefix("http://"))
        stack.env.update(AGENT_PROVIDER="llamacpp", AGENT_BASE_URL=model.url, MM_TEST_KEY="dummy")
        stack.env.update(TRUSS_HOST_NAME="desk", TZ="UTC", TRUSS_IDLE_SECONDS="3600", SHELL=str(stack.bin / "sh"))
        _start(truss)
        _chats(truss, project)
        _approvals(truss)
        _queue(truss, stack)
        _calls(truss, model)
        _inbox(truss)
        _cards(truss, stack, project)
        _other_ways_to_run_cards(truss)
        _schedules_and_pools(truss)
        _folders(truss, stack)
        _hosts_and_access(truss, stack)
        _end(truss, stack)
    return truss


def _start(truss):
    truss.for_people("status")
    truss.for_people("up --detach --no-open --port 0 --grpc-port 0")
    truss("harness add fake -- fake-agent")
    truss("harness add quick --base mm --model scripted-2 --env A=b --unset C --tap")
    truss("harness rescan --json")
    truss("harness list --json")
    truss("harness models fake --json")
    truss("harness remove quick")
    truss.keep("host", truss("host list --json")[0]["id"])
    truss("status --json")
    truss("doctor --json", varying="detail", part=lambda rows: {row["check"]: row for row in rows})
    truss.for_people("completion bash")
    truss("session list --gone")
    truss("session show ffff")


def _chats(truss, project):
    truss.keep("edit", script({"think": "Hm."}, {"run": "echo two >> notes.txt"}, {"say": "Added."}))
    truss("run -H fake --title Notes --detach {edit}", keep="chat")
    truss("session wait {chat} --json")
    truss.keep("project", truss("project list --json")[0]["id"])
    truss("session send {chat} - -a AGENTS.md", input="Grüße, 世界")
    truss("session send {chat} Again --json")
    truss.for_people("session attach {chat} --tail 1", input="From a pipe\n")
    truss("session set {chat} --model large --approve none")
    truss("session rename {chat} 'My notes'")
    truss("session show {chat} --json")
    truss("session log {chat} --json")
    truss("session export {chat} --format markdown")
    truss("session export {chat} --json")
    truss("session checkpoints {chat} --json")
    truss("session diff {chat}")
    truss("session diff {chat} --json")
    truss("session restore {chat} --dry-run --json")
    truss("session restore {chat}", keep="restore")
    truss.note("cat notes.txt", stdout=(project / "notes.txt").read_text())
    truss("session native {chat} --json")
    truss("session fork {chat}", keep="fork")
    truss("session close {chat}")
    truss("session archive {fork}")
    truss("session list -q")
    truss("session list --all --json")
    truss("session archive {fork} --undo")
    truss("session delete {fork}")
    truss("session import --json")
    truss("search Added --json")
    truss.keep("fail", script({"say": "Trying."}, {"fail": "It broke."}))
    truss("run -H fake --title Broken {fail}")
    truss("run -H gone Hello")


def _approvals(truss):
    def next_approval(name):
        (approval,) = wait_for(lambda: truss.peek("approval list"), "an approval", 120)
        truss.keep(name, approval["id"])

    question = {"name": "ask_user", "arguments": {"question": "Which?", "choices": ["Red", "Blue"]}}
    truss.keep("asks", script({"shell": "echo yes"}, {"shell": "echo no"}, {"shell": "printf ok"}, {"tool": question}))
    truss("run -H fake --title Asks -d {asks}", keep="asking")
    next_approval("first")
    truss("approval list --json")
    truss("session wait {asking} --timeout 1")
    truss("approval allow {first}")
    next_approval("second")
    truss("grant add 'printf *' --session {asking} --kind execute", keep="grant")
    truss("approval deny {second} --option no")
    truss("approval allow {second}")
    next_approval("question")
    truss("approval answer {question} Blue")
    truss("session wait {asking}")
    truss("approval show {first} --json")
    truss("approval list --all --json")
    truss("grant list --json")
    truss("grant revoke {grant}")
    truss("grant list -q")


def _queue(truss, stack):
    begun = stack.root / "begun"
    truss.keep("waits", script({"run": f"touch {begun}"}, {"wait_for": str(stack.root / "never")}))
    truss("session send {asking} {waits} -d", keep="turn")
    wait_for(begun.exists, "the turn to begin", 120)
    for name in ("kept", "removed"):
        truss(f"session send {{asking}} {name} -d")
        truss.keep(name, truss.peek("session queue list {asking}")[-1]["id"])
    truss("session queue edit {asking} {kept} Edited")
    truss("session queue remove {asking} {removed}")
    truss("session queue list {asking} --json")
    truss("session queue steer {asking} {removed}")
    truss("session cancel {asking}")
    truss("session wait {asking} --json")
    truss("session log {asking} --json", varying="textSize")  # a prompt has a path


def _calls(truss, model):
    listing = ToolCall("bash", {"command": "echo hello"}, "call_1")
    truss.keep("marker", model.script("greet", Step(tools=[listing]), Step("It says hello.")))
    truss("run -H mm -m gpt-4o --tap --approve all --title Tapped {marker}")
    truss.keep("tapped", truss.peek("session list")[0]["id"])
    truss("session calls {tapped} --json", varying="shares")
    truss.for_people("session call {tapped} 1")
    truss("session call-changes {tapped} 2 --json", varying="keptParts")
    truss.for_people("session export {tapped} --format har")
    truss.for_people("session export {tapped} --format otlp")
    truss("session native {tapped} --json")
    truss("cost --by session --json")
    truss("cost --by model --csv")
    truss("budget set 5 --session {tapped}", keep="budget")
    truss("budget list --json")
    truss("budget remove {budget}")


def _inbox(truss):
    truss("feed list --view all --json", part=_unannounced)
    truss("feed dismiss --all")
    truss("feed post Nightly 'All is well.'", keep="entry")
    truss("feed read {entry}")
    truss("feed save {entry}")
    truss("feed show {entry} --json", part=_unannounced)
    truss("feed list --view saved -q")
    truss("feed share {entry} {chat} --note Look")
    truss("session wait {chat}")
    details = "--notes Soon --priority high --due 2099-01-01 --label a --subtask One --field size=2"
    truss(f"todo add 'Read it' {details} --project {{project}}", keep="todo")
    truss("todo edit {todo} --status doing --finish One --label b")
    truss("todo list --json")
    truss("todo share {todo} {chat}")
    truss("session wait {chat}")
    truss("todo done {todo}")
    truss("todo show {todo} --json")
    truss("todo delete {todo}")
    truss("todo list --all -q")
    truss("notify add json://{willing}/ --on failure --name Pager", keep="target")
    truss("notify list --json")
    truss("notify test {target}")
    truss("notify remove {target}")


def _unannounced(entries):
    """Whether one was announced depends on how soon it was read or resolved."""
    return [{name: each for name, each in entry.items() if name != "announceTime"} for entry in entries]


def _cards(truss, stack, project):
    reports = ("agent heartbeat Working", "agent verify", "agent done Written")
    statuses = stack.root / "statuses"
    as_agent = [f"trussctl {each}; echo $? >> {statuses}" for each in reports]
    truss.keep("good", doing(GOOD_WORK, *as_agent))
    truss("task add 'Do it' --prompt {good} --label api --risk critical", keep="card")
    truss("task add Later --after {card} --verify true", keep="later")
    truss("task edit {later} --title Afterwards --label ui --risk low")
    truss("task move {later} planned")
    truss("task list --json")
    truss("task run {later} -H fake")
    truss("task limits --running 3 --critical 1 --lease 120 --json")
    truss("task run {card} -H fake --approve all")
    truss("task show {card} --json")
    truss("task approve {card}")
    truss("task wait {card} --json")
    for line, status in zip(reports, statuses.read_text().split(), strict=True):
        truss.note(line, status=int(status))
    truss.for_people("task show {card} --handoff")
    truss("task diff {card}")
    truss("task diff {card} --json")
    truss("task evidence {card} --json")
    truss("task worktrees --json", varying="size")
    truss.keep("more", doing("echo more >> work.txt"))
    truss("task send-back {card} {more} --comment work.txt:1=Longer")
    truss("task approve {card}")
    truss("task wait {card}")
    truss("task complete {card}")
    truss("task complete {card} --yes --commit 0000000")
    truss("task complete {card} --yes --json")
    truss.note("git log", stdout=project.git("log", "--first-parent", "--format=%s"))
    truss.note("cat work.txt", stdout=(project / "work.txt").read_text())
    truss("task delete {later}")

    truss.keep("stuck", doing("trussctl agent blocked 'No key'", {"wait_for": "never"}))
    truss("task add Stuck --prompt {stuck}", keep="blocked")
    truss("task run {blocked} -H fake")
    truss("task wait {blocked}")
    truss.note("agent blocked", reason=truss.peek("task show {blocked}")[0]["reason"])
    truss("agent heartbeat")


def _other_ways_to_run_cards(truss):
    truss("task add Outside --verify 'test -e mine.txt'", keep="outside")
    truss.for_people("task start-external {outside} --worktree")
    truss("task ready {outside}")
    folder = Checkout(Path(truss.peek("task show {outside}")[0]["folder"]))
    folder.commit({"mine.txt": "mine\n"}, "By hand")
    truss("task ready {outside}")
    truss("task show {outside} --json")
    truss("task move {outside} blocked --reason 'Not now'")
    folder.write({"unsaved.txt": "unsaved\n"})
    truss("task remove-worktree {outside}")
    truss("task remove-worktree {outside} --trash")

    truss.keep("racing", doing("echo fast > race.txt"))
    truss("task add Race --prompt {racing}", keep="race")
    first, second = truss("task race {race} -H fake -H fake:large").split()
    truss.keep("winner", first)
    truss.keep("loser", second)
    truss("task wait {winner}")
    truss("task wait {loser}")
    truss("task attempts {race} --json")
    truss("task complete {winner} --yes")
    truss("task scores --json")

    truss.keep("endless", doing({"wait_for": "never"}))
    truss("task add Endless --prompt {endless}", keep="stopped")
    truss("task run {stopped} -H fake")
    wait_for(lambda: truss.peek("task show {stopped}")[0]["state"] == "TASK_STATE_RUNNING", "it to run", 120)
    truss("task stop {stopped}")
    truss("task wait {stopped}")
    truss("task chain 'Ship it' --role planner --role tester")
    truss("task list -q")


def _schedules_and_pools(truss):
    truss.keep("yearly", doing("echo new > year.txt"))
    truss("schedule add Yearly --cron @yearly --tz UTC -H fake --prompt {yearly} --label cron", keep="schedule")
    truss("schedule edit {schedule} --title 'Each year'")
    truss("schedule list --json")
    truss("schedule pause {schedule}")
    truss("schedule resume {schedule}")
    truss("schedule run {schedule}", keep="scheduled")
    truss("task wait {scheduled}")
    truss("schedule remove {schedule}")
    truss("pool add farm --nomad http://{willing} --max-cards 2 --json")
    truss("pool list --json")
    truss("pool remove farm")
    truss("kanban on -H fake")
    truss("kanban list --json")
    truss("kanban sync {project}")
    truss("kanban off {project}")


def _folders(truss, stack):
    truss("practices set -", input="Write tests.\n")
    truss("practices show")
    truss("practices show --json")
    truss("memory --json")
    truss("skill new tidy 'Tidies up' -H mm --project", keep="skill")
    truss("skill list --json")
    truss("skill copy {skill} -H pi")
    truss("skill set {skill} disabled")
    truss.for_people("plugin new clock")
    truss.for_people("plugin add clock --yes")
    truss("plugin disable clock")
    truss.for_people("plugin enable clock --yes")
    truss("plugin list --json")
    truss.for_people("plugin remove clock")
    truss("terminal open -- sh -c 'read line; exit 3'", keep="terminal")
    truss("terminal list --json")
    truss("terminal attach {terminal}")
    truss("terminal close {terminal}")
    truss("project rename {project} shop")
    truss("project add-checkout shop /nowhere")
    truss("project list --json")
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    truss.for_people("acp -H fake", input=json.dumps(hello) + "\n")
    truss.for_people("mcp")


def _hosts_and_access(truss, stack):
    truss("network show --json", part=lambda rows: rows[0] | {"routes": rows[0]["routes"][:1]})
    truss.for_people("network set --public-url https://truss.example.invalid")
    truss("host add rack --label gpu --max-cards 2 --for 1h --json")
    truss("host set rack --name shelf --label cpu")
    truss("host list --label cpu --json")
    truss.for_people("host rotate shelf --code")
    truss("host revoke shelf")
    truss("host remove shelf")
    truss.for_people("network set --public-url ''")
    truss("top --once --json", varying="sample", part=_last_sample)
    (made,) = truss("token create reader --role viewer --json")
    truss.keep("token", made["token"]["id"])
    # An agent's lasts only as long as its process.
    truss("token list --json", part=lambda rows: [row for row in rows if row["role"] != "ROLE_AGENT"])
    truss("todo add Refused", env={"TRUSS_TOKEN": made["secret"]})
    truss("token revoke {token}")
    truss("todo list", env={"TRUSS_TOKEN": made["secret"]})
    truss("login-url --role viewer --json")
    truss.keep("grpc", stack.home.grpc_address.read())
    truss.for_people("login - --name here --grpc {grpc}", input=truss.for_people("login-url"))
    truss("context list --json")
    truss("context use local")
    truss("context remove here")


def _last_sample(hosts):
    """Not every kernel tells its pressure."""
    (host,) = hosts
    return {
        "hostId": host["hostId"],
        "sample": {name: each for name, each in host["samples"][-1].items() if name != "pressure"},
    }


def _with_detail_read(entries):
    return [entry | {"detail": json.loads(entry["detail"] or "{}")} for entry in entries]


def _end(truss, stack):
    truss.for_people("restart")
    truss("timeline --task {card} --kind task --json", varying="id", part=_with_detail_read)
    truss("events --topic todos --since 0 --json")
    truss("db stats --json", varying="bytes|freeBytes|rows|schemaVersion")
    truss("db backup ../copy.db")
    truss("db prune --archived 30d --dry-run --json")
    truss.for_people("down")
    truss("session list")
