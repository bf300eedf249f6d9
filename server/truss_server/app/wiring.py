"""What each hook runs: every call that goes up the layers is here."""

from truss_server.board import chat_events, comparisons, leases
from truss_server.board import hooks as board
from truss_server.board import rows as tasks
from truss_server.board.board import restacked, send_back, settle
from truss_server.chat import hooks as chat
from truss_server.chat.approvals import questions
from truss_server.chat.approvals import rules as approvals
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.rewinds import jobs as rewinds
from truss_server.chat.sandbox import terms
from truss_server.chat.turns import elsewhere
from truss_server.core.rpc.service import subject_of
from truss_server.core.store.database import write_ending
from truss_server.core.store.hooks import until_quiet
from truss_server.extras.cost import budgets, ledger, totals
from truss_server.extras.feed import causes as feed
from truss_server.extras.kanban import rows as kanban
from truss_server.extras.pools import rows as pools
from truss_server.extras.schedules import rules as schedules
from truss_server.extras.timeline import subjects
from truss_server.extras.todos import changes as todo_changes
from truss_server.extras.todos.hooks import todo_filed
from truss_server.fleet import hooks as fleet
from truss_server.fleet.harnesses import rows as harnesses
from truss_server.fleet.terminals import rows as terminals
from truss_server.work import comments, following, host_events, moving
from truss_server.work import hooks as work
from truss_server.work.opinions import following as opinions
from truss_server.work.previews import following as preview_terms
from truss_server.work.previews import rows as previews
from truss_server.work.pulls import keep_green
from truss_server.work.rows import checkout_of, find_worktree_id
from truss_server.work.stacks import following as stacks

HANDLERS = dict(
    [
        # So that nothing derived is ever out of step.
        write_ending.runs(
            questions.prompt_with_answers,
            until_quiet(
                following.follow,
                opinions.follow,
                chat_events.follow,
                keep_green.follow,
                stacks.follow,
                preview_terms.follow,
            ),
            feed.follow_changes,
        ),
        subject_of.runs(subjects.subject_of),
        fleet.host_revoked.runs(
            host_events.host_lost,
            leases.host_lost,
            terminals.forget_host,
            previews.forget_host,
            rewinds.host_revoked,
            lifecycle.host_revoked,
        ),
        fleet.host_removed.runs(host_events.host_removed, harnesses.forget_host),
        fleet.capacity_changed.runs(settle),
        fleet.trust_decided.runs(approvals.trust_decided),
        fleet.project_level_changed.runs(terms.project_changed),
        fleet.host_level_changed.runs(terms.host_changed),
        fleet.terminal_ended.runs(elsewhere.terminal_ended),
        fleet.folder_edited.runs(keep_green.folder_edited),
        fleet.project_moved.runs(
            lifecycle.project_moved,
            moving.project_moved,
            chat_events.project_moved,
            schedules.project_moved,
            kanban.project_moved,
        ),
        chat.find_task_id.runs(tasks.find_task_id),
        chat.race_of.runs(tasks.race_of),
        chat.is_open_card.runs(tasks.is_open_card),
        chat.find_worktree_id.runs(find_worktree_id),
        chat.checkout_of_worktree.runs(checkout_of),
        chat.takes_prompts.runs(following.takes_prompts),
        chat.check_prompt.runs(opinions.check_prompt, chat_events.check_prompt),
        chat.spent_budget.runs(budgets.objection),
        chat.todo_change_answered.runs(todo_changes.settle),
        chat.session_imported.runs(ledger.take_over_earlier_copy),
        chat.check_rewind.runs(following.check_rewind),
        chat.pushed_commits.runs(following.pushed_commits),
        chat.swap_total.runs(totals.swap),
        chat.rewind_ended.runs(chat_events.rewind_ended),
        chat.session_deleting.runs(
            following.chat_deleting, opinions.chat_deleting, budgets.remove_own, feed.forget_title, comments.forget_chat
        ),
        work.send_card_back.runs(send_back),
        work.card_restacked.runs(restacked),
        work.awaited_cards.runs(tasks.awaited_cards),
        work.dependencies_of.runs(tasks.dependencies_of),
        work.level_of_run.runs(tasks.level_of_run),
        work.goal_of_card.runs(comparisons.goal_of_card),
        work.comparison_changed.runs(comparisons.show),
        board.get_pool.runs(pools.POOLS.get),
        board.find_pool.runs(pools.find_pool),
        board.order_runner.runs(pools.order_runner),
        board.claim_awaited.runs(kanban.claim_awaited),
        board.cost_of.runs(ledger.cost_of_card),
        board.limit_reset_time.runs(ledger.limit_reset_time),
        board.card_deleted.runs(budgets.remove_own),
        todo_filed.runs(feed.todo_filed),
    ]
)
