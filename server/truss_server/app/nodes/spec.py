"""What a node is told of a session."""

from truss_api.home import Home
from truss_link.node_pb2 import Command, SessionSpec
from truss_server.chat.practices.rows import global_file
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader
from truss_server.extras.cost import totals
from truss_server.fleet.projects.rows import root_of, trust_of


async def add_spec(db: Reader, home: Home, command: Command) -> None:
    """Done as a command leaves, since the model may have been switched while it waited for its host."""
    kind = command.WhichOneof("kind")
    if kind not in ("start_turn", "import_history"):
        return
    session = await SESSIONS.find(db, command.session_id)
    spec = SessionSpec(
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
        trust=await trust_of(db, session.project_id),
        project_root=await root_of(db, session.project_id, session.host_id),
        fork_native_id=await db.value("SELECT native_id FROM native_forks WHERE session_id = ?", session.id),
    )
    (command.start_turn if kind == "start_turn" else command.import_history).spec.CopyFrom(spec)
