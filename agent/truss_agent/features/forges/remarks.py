"""What somebody wrote on a forge, within the API's limits."""

import re
from datetime import datetime

from truss_api.v1.forge_pb2 import Remark

_LONGEST_BYTES = 64 * 1024
_ANSWER_MARK = "In reply to "
_ANSWER = re.compile(rf"{_ANSWER_MARK}(\S+)\n\n")


def make_remark(remark_id: str, author: str, may_write: bool, text: str, time: datetime) -> Remark:
    kept = text.encode(errors="replace")[:_LONGEST_BYTES].decode(errors="ignore")
    remark = Remark(id=remark_id, author=author, may_write=may_write, text=kept)
    remark.time.FromDatetime(time)
    return remark


def as_answer(url: str, text: str) -> str:
    """Where a forge takes no replies, an answer is a new comment that starts with a link to the one that it answers."""
    return f"{_ANSWER_MARK}{url}\n\n{text}"


def split_answer(text: str) -> tuple[str, str]:
    """That link, which is empty if the text is no answer, and the words themselves."""
    mark = _ANSWER.match(text)
    return (mark[1], text[mark.end() :]) if mark else ("", text)
