"""The history of a worktree's flaky checks."""

from truss_api.v1.work_service_pb2 import GetWorkReviewRequest
from truss_clients.blame_lines import history_line, result_word
from truss_clients.cli.options import WorkId
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import when
from truss_clients.literal import literal_line


async def flaky(client: Client, work_id: WorkId, as_json: AsJson = False) -> None:
    """Show which of a worktree's checks have been flaky lately, with their last runs anywhere in its project.

    $ trussctl worktree flaky 3fa2
    """
    review = await client.call(client.work.GetWorkReview, GetWorkReviewRequest(worktree_id=work_id))
    if not (review.flaky_checks or as_json):
        screen.note("None of its checks has been flaky lately.")
    for check in review.flaky_checks:
        if as_json:
            print_json(check)
            continue
        screen.print(history_line(check))
        for run in check.runs:
            line = f"{result_word(run)} on {run.commit[:12]}, {when(run.time)} {', '.join(run.tests)}"
            screen.print(f"  {literal_line(line).strip()}", "dim")
