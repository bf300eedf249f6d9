"""Every command, by where it stands."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    help: str
    # A command is `module:function` in `commands/`: a coroutine, which is given a Client if it takes `client`.
    members: Mapping[str, str | Group]
    # The member that runs when none is named.
    usual: str = ""


COMMANDS = Group(
    "Run, watch and govern AI coding agents. Start with `trussctl up`.",
    {
        "up": "service:up",
        "down": "service:down",
        "restart": "service:restart",
        "status": "service:status",
        "doctor": "doctor:doctor",
        "service": Group(
            "Have Truss start by itself.", {"install": "service:install", "uninstall": "service:uninstall"}
        ),
        "login-url": "tokens:login_url",
        "login": "contexts:login",
        "context": Group(
            "Choose which hub commands go to.",
            {"list": "contexts:list_contexts", "use": "contexts:use", "remove": "contexts:remove"},
            usual="list",
        ),
        "network": Group(
            "See and set how other machines reach the hub.",
            {"show": "network:show", "set": "network:set_network"},
            usual="show",
        ),
        "tui": "clients:tui",
        "init": "init:init",
        "run": "prompts:run",
        "session": Group(
            "List, continue, read and manage chats.",
            {
                "list": "sessions:list_sessions",
                "show": "sessions:show",
                "send": "prompts:send",
                "attach": "attaching:attach",
                "wait": "transcripts:wait",
                "cancel": "sessions:cancel",
                "close": "sessions:close",
                "log": "transcripts:log",
                "calls": "transcripts:calls",
                "call": "transcripts:call_body",
                "call-changes": "transcripts:changes",
                "export": "transcripts:export",
                "checkpoints": "checkpoints:list_checkpoints",
                "diff": "checkpoints:diff",
                "restore": "checkpoints:restore",
                "turns": "rewinds:list_turns",
                "rewind": "rewinds:rewind",
                "rewinds": "rewinds:list_rewinds",
                "return": "rewinds:return_to",
                "set": "sessions:set_settings",
                "queue": Group(
                    "See and change the prompts that wait their turn.",
                    {
                        "list": "queue:list_queue",
                        "edit": "queue:edit",
                        "remove": "queue:remove",
                        "steer": "queue:steer",
                    },
                ),
                "rename": "sessions:rename",
                "archive": "sessions:archive",
                "delete": "sessions:delete",
                "fork": "moving:fork",
                "import": "moving:import_sessions",
                "native": "moving:native",
            },
        ),
        "worktree": Group(
            "Review, check, push and merge what is done in a worktree, by a chat or for a card.",
            {
                "list": "worktrees:list_worktrees",
                "show": "worktrees:show",
                "add": "worktrees:add",
                "open": "worktrees:open_folder",
                "log": "transcripts:work_log",
                **{n: f"worktree_reviews:{n}" for n in ("diff", "evidence", "comment", "comments", "uncomment")},
                "flaky": "worktree_flakes:flaky",
                **{n: f"worktree_threads:{n}" for n in ("thread", "reply", "resolve")},
                **{n: f"opinions:{n}" for n in ("review", "findings", "keep", "dismiss")},
                **{n: f"worktree_reading:{n}" for n in ("look", "read")},
                "send-back": "worktree_reviews:send_back",
                "keep-green": "worktree_threads:keep_green",
                "try": "worktree_reviews:try_out",
                **{n: f"worktree_merges:{n}" for n in ("check", "sync", "merge", "wait", "stop")},
                **{n: f"worktree_stacks:{n}" for n in ("stack", "unstack")},
                **{n: f"worktree_pulls:{n}" for n in ("push", "pr", "refresh")},
                **{n: f"worktrees:{n}" for n in ("rename", "target", "drop")},
            },
            usual="list",
        ),
        "preview": Group(
            "Run a project's dev servers, each in a worktree or the checkout, and get links to their pages.",
            {
                "list": "previews:list_previews",
                **{n: f"previews:{n}" for n in ("start", "restart", "log", "problems", "stop")},
            },
            usual="list",
        ),
        "task": Group(
            "The board: agents do the work, checks prove it, and you merge.",
            {
                "add": "tasks:add",
                "chain": "tasks:chain",
                "list": "tasks:list_tasks",
                "show": "tasks:show",
                "edit": "tasks:edit",
                "move": "tasks:move",
                "delete": "tasks:delete",
                "run": "task_runs:run",
                "race": "races:race",
                "attempts": "races:attempts",
                "compare": "opinions:compare",
                "scores": "races:scores",
                "approve": "task_runs:approve",
                "wait": "task_runs:wait",
                "log": "transcripts:task_log",
                "stop": "task_runs:stop",
                "start-external": "task_runs:start_external",
                "ready": "task_runs:ready",
                "limits": "task_runs:limits",
                "diff": "task_reviews:diff",
                "include": "task_reviews:include",
                "evidence": "task_reviews:evidence",
                "send-back": "task_reviews:send_back",
                "complete": "task_reviews:complete",
                "worktrees": "task_reviews:worktrees",
                "remove-worktree": "task_reviews:remove_worktree",
            },
        ),
        "forge": Group(
            "Name self-hosted GitHub, GitLab and Gitea servers.",
            {"list": "forges:list_forges", "add": "forges:add", "remove": "forges:remove"},
            usual="list",
        ),
        "schedule": Group(
            "Have cards made and run by the clock.",
            {
                "list": "schedules:list_schedules",
                **{n: f"schedules:{n}" for n in ("add", "edit", "pause", "resume", "run", "remove")},
            },
            usual="list",
        ),
        "pool": Group(
            "Run cards on nodes that Nomad starts.",
            {"list": "pools:list_pools", "add": "pools:add", "remove": "pools:remove"},
            usual="list",
        ),
        "kanban": Group(
            "Keep a project's cards in step with Hermes's board.",
            {"list": "kanban:list_syncs", **{n: f"kanban:{n}" for n in ("on", "sync", "off")}},
            usual="list",
        ),
        "agent": Group(
            "For an agent: report on the card that it works on.",
            {name: f"agent:{name}" for name in ("heartbeat", "verify", "blocked", "done")},
        ),
        "feed": Group(
            "The inbox: what needs you, from every agent.",
            {
                "list": "feed:list_feed",
                **{n: f"feed:{n}" for n in ("show", "read", "save", "dismiss", "share", "post")},
            },
            usual="list",
        ),
        "todo": Group(
            "Things for you to do, which agents can file too.",
            {
                "list": "todos:list_todos",
                **{n: f"todos:{n}" for n in ("add", "show", "edit", "done", "delete", "share")},
            },
            usual="list",
        ),
        "notify": Group(
            "Choose where notifications go.",
            {"list": "notifying:list_targets", **{n: f"notifying:{n}" for n in ("add", "test", "remove")}},
        ),
        "plugin": Group(
            "Add panels and harnesses.",
            {
                "list": "plugins:list_plugins",
                **{n: f"plugins:{n}" for n in ("new", "add", "enable", "disable", "remove")},
            },
        ),
        "terminal": Group(
            "Use terminals on any host.",
            {
                "list": "terminals:list_terminals",
                "open": "terminals:open_terminal",
                "attach": "terminals:attach",
                "log": "terminals:log",
                "close": "terminals:close",
            },
        ),
        "practices": Group(
            "See and set how you want agents to work.",
            {"show": "instructions:show_practices", "set": "instructions:set_practices"},
            usual="show",
        ),
        "skill": Group(
            "See and manage harnesses' skills.",
            {
                "list": "instructions:list_skills",
                "new": "instructions:new_skill",
                "copy": "instructions:copy_skill",
                "set": "instructions:move_skill",
            },
        ),
        "memory": Group(
            "See and manage harnesses' instruction and memory files.",
            {"list": "instructions:list_memory", "set": "instructions:move_memory"},
            usual="list",
        ),
        "events": "events:events",
        "acp": "clients:acp",
        "mcp": "tools:mcp",
        "completion": "clients:completion",
        "search": "finding:search",
        "timeline": "finding:timeline",
        "cost": "costs:cost",
        "budget": Group(
            "Limit what a day, a session or a card may cost.",
            {"list": "costs:list_budgets", "set": "costs:set_budget", "remove": "costs:remove_budget"},
        ),
        "price": Group(
            "Give models prices of your own.",
            {"list": "prices:list_prices", "set": "prices:set_price", "remove": "prices:remove_price"},
        ),
        "approval": Group(
            "Answer permissions and questions.",
            {
                "list": "approvals:list_approvals",
                "show": "approvals:show",
                "allow": "approvals:allow",
                "deny": "approvals:deny",
                "answer": "approvals:answer",
            },
        ),
        "grant": Group(
            "Allow some tool calls without being asked.",
            {"list": "grants:list_grants", "add": "grants:add", "revoke": "grants:revoke"},
        ),
        "harness": Group(
            "See and add the agent programs that hosts can run.",
            {
                "list": "harnesses:list_harnesses",
                "add": "harnesses:add",
                "remove": "harnesses:remove",
                "rescan": "harnesses:rescan",
                "models": "harnesses:models",
            },
        ),
        "host": Group(
            "Add and manage the machines that run harnesses.",
            {
                "list": "hosts:list_hosts",
                "set": "hosts:set_host",
                **{n: f"hosts:{n}" for n in ("show", "unconfined", "add", "rotate", "revoke", "remove")},
            },
        ),
        "top": "top:top",
        "project": Group(
            "See, name and trust the projects that group sessions.",
            {
                "list": "projects:list_projects",
                "rename": "projects:rename",
                "trust": "projects:trust",
                "sandbox": "projects:sandbox",
                "keep-green": "worktree_threads:keep_project_green",
                "add-checkout": "projects:add_checkout",
                "move": "projects:move",
            },
        ),
        "db": Group(
            "See, back up and prune the hub's database.",
            {"stats": "storage:stats", "backup": "storage:backup", "prune": "storage:prune"},
        ),
        "token": Group(
            "Control who may call the hub.",
            {
                "list": "tokens:list_tokens",
                "create": "tokens:create",
                "rename": "tokens:rename",
                "revoke": "tokens:revoke",
            },
        ),
    },
)
