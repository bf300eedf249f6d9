"""The check to which the fake GitLab holds all that passes through it."""

from tests.support.forges.gitlab_api import ROUTES
from tests.support.forges.gitlab_description import CALLS, Exchanges

MERGE, JOBS = "PUT projects/:id/merge_requests/:iid/merge", "GET projects/:id/pipelines/:pipeline_id/jobs"


def test_every_route_is_described():
    assert {f"{method} {template}" for method, template, *_ in ROUTES} == CALLS.keys()


def test_a_wrong_name_type_choice_or_shape_is_noticed(tmp_path):
    exchanges = Exchanges()
    reply = {"iid": "one", "draft": True, "detailed_merge_status": "fine", "author": {"id": 1, "login": "me"}}
    exchanges.add(MERGE, {"sha": "abc", "commit": "abc", "squash": "yes"}, reply)
    exchanges.add(JOBS, {}, {"id": 1})
    assert {tuple(each.split()[2:4]) for each in exchanges.undescribed(tmp_path)} == {
        *(("takes", name) for name in ("commit", "squash")),
        *(("gives", path) for path in (".iid", ".detailed_merge_status", ".author.login", ".id")),
    }
