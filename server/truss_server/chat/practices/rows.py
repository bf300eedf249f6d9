from datetime import datetime

from truss_api import practices
from truss_api.home import Home
from truss_api.v1.practice_pb2 import PRACTICE_LEVEL_GLOBAL, Briefing, PracticeFile
from truss_server.core.store.transaction import Transaction


def global_file(home: Home) -> PracticeFile:
    return practices.read(practices.path_in(home.root), PracticeFile(level=PRACTICE_LEVEL_GLOBAL))


async def record_briefing(tx: Transaction, session_id: str, briefing: Briefing, time: datetime) -> None:
    briefing.time.FromDatetime(time)
    row = session_id, practices.digest(briefing.text), briefing.SerializeToString()
    await tx.execute("REPLACE INTO briefings VALUES (?, ?, ?)", *row)
