"""What a card's diff does not show, as lines of text."""

from truss_api.v1.task_pb2 import LeftOut, Verification
from truss_clients.literal import exact, one_line


def left_out_line(left_out: LeftOut) -> str:
    return one_line(f"{exact(left_out.path)} ({left_out.reason})")


def caveat_lines(checked: Verification) -> list[str]:
    lines = [*map(one_line, checked.warnings), *(f"Left out: {left_out_line(each)}" for each in checked.left_out)]
    if more := checked.left_out_count - len(checked.left_out):
        lines.append(f"Left out: {more:,} more")
    return lines
