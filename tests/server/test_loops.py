"""The hub's work in the background, when some of it fails."""

import sqlite3
from contextlib import closing

from tests.support import fake_agent
from tests.support.checkout import Checkout
from tests.support.waiting import wait_for
from truss_api.v1 import watch_pb2


def execute(stack, sql, *parameters):
    with closing(sqlite3.connect(stack.home.hub / "truss.db", isolation_level=None, timeout=60)) as database:
        return database.execute(sql, parameters).fetchall()


def problems_about(stack, job):
    return [problem for problem in stack.api.GetStatus().problems if f"cannot {job}" in problem]


def test_a_failing_loop_is_shown_holds_up_nothing_else_and_mends_itself(stack):
    Checkout(stack.project).init({"a": "1"})
    fields = {"cron": {"expression": "@yearly"}, "dispatch": {"harness": fake_agent.install(stack.api)}}
    for title in ("Damaged", "Sound"):
        stack.api.CreateSchedule(draft={"title": title, "folder": str(stack.project)}, **fields)
    ((whole,),) = execute(stack, "SELECT data FROM schedules WHERE seq = 1")
    execute(stack, "UPDATE schedules SET due_time = 1, data = iif(seq = 1, x'ff', data)")

    (problem,) = wait_for(lambda: problems_about(stack, "run schedules"), "the problem")
    assert "DecodeError" in problem and "DecodeError" in stack.output()
    assert [card.title for card in stack.api.ListTasks().tasks] == ["Sound"]
    assert problem in next(stack.api.Watch(interests=[{"topic": watch_pb2.TOPIC_HOSTS}])).problems
    assert problem in stack.trussctl("doctor", check=False).stdout

    execute(stack, "UPDATE schedules SET data = ? WHERE seq = 1", whole)
    wait_for(lambda: not stack.api.GetStatus().problems, "the problem to be taken back")
    assert sorted(card.title for card in stack.api.ListTasks().tasks) == ["Damaged", "Sound"]


def test_upkeep_pools_kanban_and_search_each_outlive_a_failure(bare_stack):
    tables = {
        "login_codes": "forget old requests",
        "runners": "tend the pools",
        "kanban_syncs": "sync with kanban",
        "unindexed": "index chats",
        "targets": "send notifications",
    }
    bare_stack.start_hub()
    bare_stack.kill_hub()
    for table in tables:
        execute(bare_stack, f"ALTER TABLE {table} RENAME TO lost_{table}")
    bare_stack.start_hub()
    wait_for(lambda: all(problems_about(bare_stack, job) for job in tables.values()), "each problem")
    for table in tables:
        execute(bare_stack, f"ALTER TABLE lost_{table} RENAME TO {table}")
    wait_for(lambda: not bare_stack.api.GetStatus().problems, "each loop to go on")
