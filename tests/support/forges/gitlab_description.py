"""Gitbeaker's types of GitLab's API, to which the fake and all that is asked of it are held.

GitLab's own OpenAPI description is in no package that the tests could install.
"""

import json
import re
import subprocess
from pathlib import Path

from tests.support import pinned

_TSC = Path(__file__).parents[3] / "web/node_modules/typescript/bin/tsc"
_REQUEST = "projects/:id/merge_requests/:iid"
_TRAIN = "projects/:id/merge_trains/merge_requests/:iid"
# For each route, Gitbeaker's method and the type of what it answers with.
CALLS = {
    "GET user": ("Users.showCurrentUser", "ExpandedUserSchema"),
    "GET projects/:id": ("Projects.show", "ProjectSchema"),
    "GET projects/:id/members/all/:user_id": ("ProjectMembers.show", "MemberSchema"),
    "GET projects/:id/repository/branches/:branch": ("Branches.show", "BranchSchema"),
    "GET projects/:id/repository/commits/:sha": ("Commits.show", "ExpandedCommitSchema"),
    "GET projects/:id/repository/files/:path/raw": ("RepositoryFiles.showRaw", None),
    "GET projects/:id/repository/commits/:sha/statuses": ("Commits.allStatuses", "CommitStatusSchema[]"),
    "GET projects/:id/pipelines/:pipeline_id": ("Pipelines.show", "ExpandedPipelineSchema"),
    "GET projects/:id/pipelines/:pipeline_id/jobs": ("Jobs.all", "JobSchema[]"),
    "GET projects/:id/pipelines/:pipeline_id/bridges": ("Jobs.allPipelineBridges", "BridgeSchema[]"),
    "GET projects/:id/jobs/:job_id/trace": ("Jobs.showLog", None),
    "GET projects/:id/issues": ("Issues.all", "IssueSchema[]"),
    "GET projects/:id/issues/:iid": ("Issues.show", "IssueSchema"),
    "GET projects/:id/issues/:iid/notes": ("IssueNotes.all", "DiscussionNoteSchema[]"),
    "GET projects/:id/merge_requests": ("MergeRequests.all", "MergeRequestSchema[]"),
    "POST projects/:id/merge_requests": ("MergeRequests.create", "ExpandedMergeRequestSchema"),
    f"GET {_REQUEST}": ("MergeRequests.show", "ExpandedMergeRequestSchema"),
    f"PUT {_REQUEST}": ("MergeRequests.edit", "ExpandedMergeRequestSchema"),
    f"PUT {_REQUEST}/merge": ("MergeRequests.merge", "ExpandedMergeRequestSchema"),
    f"GET {_REQUEST}/notes": ("MergeRequestNotes.all", "MergeRequestDiscussionNoteSchema[]"),
    f"GET {_REQUEST}/versions": ("MergeRequests.allDiffVersions", "MergeRequestDiffVersionsSchema[]"),
    f"GET {_REQUEST}/reviewers": ("MergeRequests.showReviewers", "MergeRequestReviewerSchema[]"),
    f"GET {_REQUEST}/approvals": (
        "MergeRequestApprovals.showConfiguration",
        "MergeRequestLevelMergeRequestApprovalSchema",
    ),
    f"GET {_REQUEST}/approval_state": ("MergeRequestApprovals.showApprovalState", "ApprovalStateSchema"),
    f"GET {_REQUEST}/discussions": ("MergeRequestDiscussions.all", "Thread[]"),
    f"POST {_REQUEST}/discussions/:discussion_id/notes": (
        "MergeRequestDiscussions.addNote",
        "MergeRequestDiscussionNoteSchema",
    ),
    f"PUT {_REQUEST}/discussions/:discussion_id": ("MergeRequestDiscussions.resolve", "Thread"),
    f"GET {_TRAIN}": ("MergeTrains.showStatus", "MergeTrainSchema"),
    f"POST {_TRAIN}": ("MergeTrains.addMergeRequest", "MergeTrainSchema[]"),
}
# What GitLab has and Gitbeaker lacks. Each is a pattern for a route, "takes" or "gives", a field and its value.
_BEYOND = (
    # As doc/api/openapi/openapi_v2.yaml in GitLab's source has them.
    r"projects/:id gives \.((builds|issues)_access_level|ci_config_path|merge_(pipelines|trains)_enabled) ",
    r"/merge_requests(/:iid(/merge)?)? gives \.(imported|squash_on_merge|diverged_commits_count|merge_user(\.\w+)?) ",
    r'/merge_requests takes state "all"',
    r"/(notes|discussions\S*) gives (\.notes)?\.(imported|internal|resolved) ",
    r"/bridges gives \.failure_reason ",
    r"/statuses (takes |gives \.)pipeline_id ",
    # A status is a job too, and has a job's states.
    r'/statuses gives \.status .*"(created|manual|skipped|scheduled|waiting_for_resource|canceling)"',
    # As lib/api/discussions.rb has them.
    r"/notes takes body ",
    r'\.position\.((old|new)_line .*: \d+\W+$|position_type .*"file")',
    # As doc/api/merge_requests.md has them, and one that stands for whatever GitLab adds.
    r'\.detailed_merge_status .*"(conflict|need_rebase|commits_status|requested_changes|locked_paths)"',
    r'\.detailed_merge_status .*"of_a_later_version"',
)
_PRELUDE = """
import type * as Core from "{core}";
// Any field may be left out or null, and no other may be there.
type Known<T> = T extends (infer Item)[] ? Known<Item>[]
  : T extends object ? {{ [Name in keyof T as string extends Name ? never : Name]?: Known<T[Name]> | null }} : T;
type Options<Method extends (...all: never) => unknown> =
  Required<Parameters<Method>> extends [...unknown[], infer Last] ? Last : never;
type Thread = Pick<Core.DiscussionSchema, "id" | "individual_note"> & {{
  notes: Core.MergeRequestDiscussionNoteSchema[] }};
"""


class Exchanges:
    """Keeps each kind of parameter and field that has passed, to be checked all at once."""

    def __init__(self):
        self.fields = set()

    def add(self, route, parameters, reply):
        self.fields |= {(route, "takes", name, json.dumps(_sample(_typed(each)))) for name, each in parameters.items()}
        self.fields |= {(route, "gives", path, json.dumps(alone)) for path, alone in _apart(reply)}

    def undescribed(self, folder):
        core = pinned.program("gitbeaker")
        methods = json.loads(core.with_name("map.json").read_text())
        fields = sorted(each for each in self.fields if not _is_positional(methods, *each[:3]))
        prelude = _PRELUDE.format(core=core.with_name("index.js"))
        lines = [f"const _{number}: {_declaration(*each)};" for number, each in enumerate(fields)]
        (source := folder / "exchanges.ts").write_text(prelude + "\n".join(lines))
        options = ["--ignoreConfig", "--noEmit", "--strict", "--skipLibCheck", "--pretty", "false"]
        done = subprocess.run([pinned.node(), _TSC, *options, source], cwd=folder, capture_output=True, text=True)
        faulty = [
            int(line) - prelude.count("\n") - 1 for line in re.findall(r"(?m)^exchanges\.ts\((\d+),", done.stdout)
        ]
        assert bool(faulty) == bool(done.returncode) and min(faulty, default=0) >= 0, (done.stdout + done.stderr)[:2000]
        found = {" ".join(fields[number]) for number in faulty}
        return sorted(each for each in found if not any(re.search(pattern, each) for pattern in _BEYOND))


def _declaration(route, verb, name, value):
    method, reply = CALLS[route]
    if verb == "gives":
        return f"Known<{reply if reply.startswith('Thread') else f'Core.{reply}'}> = {value}"
    resource, action = method.split(".")
    return f'Known<Options<Core.{resource}["{action}"]>> = {{ {_camel(name)}: {value} }}'


def _is_positional(methods, route, verb, name):
    resource, action = CALLS[route][0].split(".")
    return verb == "takes" and any(
        each["name"] == action and _camel(name) in each["args"] for each in methods[resource]
    )


def _camel(name):
    return re.sub(r"_(\w)", lambda found: found[1].upper(), name)


def _typed(value):
    """A query has only text."""
    is_literal = isinstance(value, str) and re.fullmatch(r"true|false|[1-9]\d{0,8}", value.lower())
    return json.loads(value.lower()) if is_literal else value


def _apart(value, path=""):
    """Each field's path, and the value with that field alone. The compiler names only one fault of a value."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from ((whole, {name: alone}) for whole, alone in _apart(inner, f"{path}.{name}"))
    elif isinstance(value, list):
        for inner in value:
            yield from ((whole, [alone]) for whole, alone in _apart(inner, path))
    elif path:
        yield path, _sample(value)


def _sample(value):
    """Only a word or a small number may be one of a fixed few."""
    if isinstance(value, str):
        return value if re.fullmatch(r"[A-Za-z_]{1,40}", value) else "some text"
    return min(value, 100) if type(value) is int else value
