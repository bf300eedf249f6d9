"""A chat's level and openings, and telling its node when they change."""

from collections.abc import Iterable

from truss_api.sandbox import Level, narrowest
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, OPENING_KIND_PUSH, OPENING_KIND_READ, Opening, ReachedHost
from truss_api.v1.session_pb2 import Session
from truss_link.terms_pb2 import SandboxTerms
from truss_server.chat.grants.rows import applying_to
from truss_server.chat.sessions import children
from truss_server.chat.sessions.rows import SESSIONS, decided_level, editing, renew_terms
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.levels import level_on, require_level

MOST_REACHED = 200


async def terms_of(db: Reader, chat: Session) -> SandboxTerms:
    level = await level_on(db, chat.host_id, chat.project_id, chat.chosen_sandbox)
    grants = await applying_to(db, chat)
    if chat.HasField("reviewing"):  # what an author was allowed may reach the project
        grants = [grant for grant in grants if _is_for_reviewer(grant, chat)]
    return SandboxTerms(level=level, openings=_openings(grants))


def common_to(terms: list[SandboxTerms]) -> SandboxTerms:
    """No wider than any of them."""
    shared = [opening for opening in terms[0].openings if all(opening in each.openings for each in terms)]
    return SandboxTerms(level=narrowest(each.level for each in terms), openings=shared)


async def choose(tx: Transaction, chat: Session, level: Level) -> None:
    await require_level(tx, chat.host_id, chat.project_id, level)
    async with editing(tx, chat.id) as session:
        session.chosen_sandbox = level
    await _decide(tx, [session])


async def project_changed(tx: Transaction, project_id: str) -> None:
    await _decide(tx, await SESSIONS.select(tx, "project_id = ?", project_id))


async def host_changed(tx: Transaction, host_id: str) -> None:
    await _decide(tx, await SESSIONS.select(tx, "host_id = ?", host_id))


def record_facts(session: Session, facts: SessionFacts) -> None:
    if facts.sandbox:
        session.next_sandbox = decided_level(session)
        session.sandbox = facts.sandbox
    if facts.reached_hosts:
        allowed = {each.address: each.allowed for each in (*session.reached_hosts, *facts.reached_hosts)}
        latest = list(allowed)[-MOST_REACHED:]
        del session.reached_hosts[:]
        session.reached_hosts.extend(ReachedHost(address=address, allowed=allowed[address]) for address in latest)


async def _decide(tx: Transaction, chats: list[Session]) -> None:
    for chat in chats:
        level = await level_on(tx, chat.host_id, chat.project_id, chat.chosen_sandbox)
        if level != decided_level(chat):
            async with editing(tx, chat.id) as session:
                session.next_sandbox = level
            await renew_terms(tx, session)
    for manager in (chat for chat in chats if chat.manager):
        await children.narrow(tx, await SESSIONS.find(tx, manager.id))


def _is_for_reviewer(grant: Grant, chat: Session) -> bool:
    return grant.wished or grant.session_id == chat.id or grant.opening.kind in (OPENING_KIND_READ, OPENING_KIND_HOST)


def _openings(grants: Iterable[Grant]) -> list[Opening]:
    """Without pushes, which the node asks for each time."""
    openings = {(grant.opening.kind, grant.opening.target) for grant in grants if grant.HasField("opening")}
    return [Opening(kind=kind, target=target) for kind, target in sorted(openings) if kind != OPENING_KIND_PUSH]
