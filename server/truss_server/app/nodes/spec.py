"""What a node is told of a session or a job, as things stand when the command leaves."""

from truss_api.home import Home
from truss_api.v1.project_pb2 import TRUST_UNTRUSTED
from truss_link.node_pb2 import Command, SessionSpec
from truss_server.chat.lifecycle import fork
from truss_server.chat.practices.rows import global_file
from truss_server.chat.sandbox.terms import terms_of
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import elsewhere
from truss_server.core.store.transaction import Reader
from truss_server.extras.cost import totals
from truss_server.fleet.projects.rows import root_of, trust_of
from truss_server.work.confining import terms_of_job
from truss_server.work.opinions.rows import copy_for
from truss_server.work.rows import WORKTREES


async def add_spec(db: Reader, home: Home, command: Command) -> None:
    """Done as a command leaves, since the model or the sandbox may have changed while it waited for its host."""
    match command.WhichOneof("kind"):
        case "start_turn":
            command.start_turn.spec.CopyFrom(await _spec(db, home, command.session_id))
        case "import_history":
            command.import_history.spec.CopyFrom(await _spec(db, home, command.session_id))
            if (await SESSIONS.find(db, command.session_id)).catching_up:
                command.import_history.since.CopyFrom(await elsewhere.since(db, command.session_id))
        case "apply_terms":
            command.apply_terms.CopyFrom(await terms_of(db, await SESSIONS.find(db, command.session_id)))
        case "job" if worktree := await WORKTREES.get(db, command.job.worktree_id):
            command.job.sandbox.CopyFrom(await terms_of_job(db, worktree, command.job.host_id))
            if fork_id := command.job.prepare.forked_session_id:
                command.job.prepare.inherited.extend(await fork.inherited(db, fork_id))


async def _spec(db: Reader, home: Home, session_id: str) -> SessionSpec:
    session = await SESSIONS.find(db, session_id)
    worktree = await WORKTREES.get(db, session.worktree_id)
    foreign = bool(worktree and worktree.foreign) or session.HasField("reviewing")
    # With `!=`, SQLite would go through all of the conversation's turns.
    rewound = await db.rows("SELECT id FROM turns WHERE session_id = ? AND rewind_id > ''", session.id)
    return SessionSpec(
        harness=session.harness,
        folder=session.folder,
        settings={setting.id: setting.value for setting in session.settings if setting.value},
        native_id=session.native_id,
        cost_usd=await totals.last_total(db, session.id),
        tap=session.tap,
        global_practices=global_file(home),
        briefing_digest=await db.value("SELECT digest FROM briefings WHERE session_id = ?", session.id),
        manager=session.manager,
        task_id=session.task_id,
        worktree_id=session.worktree_id,
        trust=TRUST_UNTRUSTED if foreign else await trust_of(db, session.project_id),
        foreign=foreign,
        project_root=await root_of(db, session.project_id, session.host_id),
        fork_native_id=await db.value("SELECT native_id FROM native_forks WHERE session_id = ?", session.id),
        fork_cut=await db.value("SELECT cut FROM native_forks WHERE session_id = ?", session.id),
        sandbox=await terms_of(db, session),
        rewound_turn_ids=[row["id"] for row in rewound],
        copy=await copy_for(db, session),
    )
