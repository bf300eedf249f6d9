"""What somebody wrote on a forge, within the API's limits."""

from datetime import datetime

from truss_api.v1.forge_pb2 import Remark

_LONGEST_BYTES = 64 * 1024


def make_remark(remark_id: str, author: str, may_write: bool, text: str, time: datetime) -> Remark:
    kept = text.encode(errors="replace")[:_LONGEST_BYTES].decode(errors="ignore")
    remark = Remark(id=remark_id, author=author, may_write=may_write, text=kept)
    remark.time.FromDatetime(time)
    return remark
