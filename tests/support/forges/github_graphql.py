"""The fake GitHub's GraphQL API, run on GitHub's own schema. An object is a dict, and a field may be a function."""

import functools
import json
import shlex

import graphql

from tests.support.forges.github_description import graphql_schema
from tests.support.forges.github_state import Pull, Refused, not_accessible, not_found, phase

_CHECK_TIMES = ("2026-01-01T00:00:00Z", "2026-01-01T00:00:42Z")
_LACKS_ORGANIZATIONS = Refused(403, "The 'slug' field requires the scope 'read:org'.", "INSUFFICIENT_SCOPES")


@functools.cache
def _document(text):
    document = graphql.parse(text)
    problems = graphql.validate(graphql_schema(), document)
    assert not problems, problems
    return document


def answer(site, user, request):
    """Raises for a query that the schema does not allow, or a field that the fake does not have."""
    asked = json.loads(request.body)
    document, variables = _document(asked["query"]), asked.get("variables") or {}
    declared = {each.variable.name.value for each in graphql.get_operation_ast(document).variable_definitions or ()}
    assert variables.keys() <= declared, f"GitHub would ignore {variables.keys() - declared}"
    root = Viewer(site, user).root()
    result = graphql.execute_sync(graphql_schema(), document, root, variable_values=variables, field_resolver=_resolve)
    errors = []
    for error in result.errors or ():
        if not isinstance(error.original_error, Refused):
            raise error
        errors.append({"type": error.original_error.kind, "path": error.path, "message": error.message})
    return {"data": result.data} | ({"errors": errors} if errors else {})


def _resolve(source, info, **arguments):
    described = info.parent_type.fields[info.field_name]
    assert not described.deprecation_reason, f"{info.parent_type}.{info.field_name} is deprecated"
    value = source[info.field_name]
    return value(**arguments) if callable(value) else value


def connection(items, first=None, last=None, before=None, after=None):
    assert (first is None) != (last is None) and 0 < (first or last) <= 100, "GitHub takes first or last, of 1 to 100"
    start, end = int(after or 0), len(items) if before is None else int(before)
    start, end = (start, min(end, start + first)) if first else (max(start, end - last), end)
    return {
        "nodes": items[start:end],
        "totalCount": len(items),
        "pageInfo": {
            "hasPreviousPage": start > 0,
            "hasNextPage": end < len(items),
            "startCursor": str(start),
            "endCursor": str(end),
        },
    }


def listing(make, items):
    return lambda **paging: connection([make(item) for item in items], **paging)


def actor(name):
    if name is None:
        return None
    if name.startswith("@"):
        return {"__typename": "Team", "name": _LACKS_ORGANIZATIONS, "slug": _LACKS_ORGANIZATIONS}
    kind = "Bot" if name.endswith("[bot]") else "User"
    return {"__typename": kind, "login": name.removesuffix("[bot]"), "id": f"U_{name}", "name": ""}


class Viewer:
    """The site, as one user sees it."""

    def __init__(self, site, user):
        self.site, self.user = site, user

    def root(self):
        return {
            "viewer": actor(self.user),
            "repository": lambda owner, name, followRenames: self.repository(self.site.project(owner, name)),
            "search": self.search,
            "enqueuePullRequest": self.enqueue,
            "convertPullRequestToDraft": functools.partial(self.set_draft, True),
            "markPullRequestReadyForReview": functools.partial(self.set_draft, False),
            "resolveReviewThread": functools.partial(self.set_resolved, True),
            "unresolveReviewThread": functools.partial(self.set_resolved, False),
            "addPullRequestReviewThreadReply": self.reply,
        }

    def repository(self, project):
        issues = [each for each in project.issues.values() if not isinstance(each, Pull)]
        return {
            "id": f"R_{project.id}",
            "name": project.name,
            "nameWithOwner": project.path,
            "hasIssuesEnabled": True,
            "viewerPermission": project.roles.get(self.user, "READ"),
            "viewerDefaultMergeMethod": project.methods[0].upper(),
            "mergeCommitAllowed": "merge" in project.methods,
            "squashMergeAllowed": "squash" in project.methods,
            "rebaseMergeAllowed": "rebase" in project.methods,
            "ref": lambda qualifiedName: self.ref(project, qualifiedName.removeprefix("refs/heads/")),
            "object": lambda oid=None, expression="": self.commit(project, oid) if oid else _tree(project, expression),
            "pullRequest": lambda number: self.issue(project, project.pull(number)),
            "issueOrPullRequest": lambda number: self.numbered(project, number),
            "issues": lambda **arguments: self.issues(project, issues, **arguments),
            "pullRequests": lambda **arguments: self.issues(project, project.pulls, **arguments),
        }

    def numbered(self, project, number):
        if number not in project.issues:
            raise not_found(f"Could not resolve to an issue or pull request with the number of {number}.")
        return self.issue(project, project.issues[number])

    def issues(self, project, issues, states, orderBy, **paging):
        assert orderBy == {"field": "CREATED_AT", "direction": "DESC"}
        return connection([self.issue(project, each) for each in reversed(issues) if each.state in states], **paging)

    def search(self, query, type, **paging):
        """It finds whole words. Only what is not in quotes may be a qualifier."""
        terms = shlex.split(query.replace("'", " "), posix=False)
        words = {word for term in terms if term.startswith('"') for word in term.strip('"').lower().split()}
        qualifiers = {term for term in terms if not term.startswith('"')}
        found = []
        for project in self.site.projects.values():
            for issue in reversed(project.issues.values()):
                holds = {f"repo:{project.path.lower()}", f"is:{issue.state.lower()}", "sort:created-desc"}
                holds.add("is:pr" if isinstance(issue, Pull) else "is:issue")
                if qualifiers <= holds and words <= set(f"{issue.title} {issue.opening.text}".lower().split()):
                    found.append(self.issue(project, issue))
        return connection(found, **paging)

    def ref(self, project, branch):
        tip = project.bare.branches().get(branch)
        if not tip:
            return None

        def associated(states, **paging):
            own = [(base, pull) for base, pull in self._pulls() if pull.source is project and pull.branch == branch]
            return connection([self.issue(base, pull) for base, pull in own if pull.state in states], **paging)

        protection = project.protections.get(branch)
        return {
            "target": lambda: self.commit(project, tip),
            "associatedPullRequests": associated,
            "compare": lambda headRef: {"behindBy": project.bare.count_behind(headRef, branch)},
            "refUpdateRule": protection
            and {
                "requiredApprovingReviewCount": protection.approvals or None,
                "requiredStatusCheckContexts": list(protection.jobs),
                "requiresConversationResolution": False,
                "requiresLinearHistory": False,
            },
        }

    def commit(self, project, oid):
        suites = [suite for suite in project.suites if suite.commit == oid]
        contexts = [self.check(project, suite, check) for suite in suites for check in suite.checks]
        contexts += [_status(name, status) for name, status in project.statuses.get(oid, {}).items()]
        states = set(project.job_states(oid).values())
        unfinished = any(phase(state)[1] is None for state in states)
        state = "FAILURE" if states & {"failure", "error"} else "PENDING" if unfinished else "SUCCESS"
        rollup = {"state": state, "contexts": lambda **paging: connection(contexts, **paging)}
        return {"__typename": "Commit", "oid": oid, "statusCheckRollup": rollup if contexts else None}

    def check(self, project, suite, check):
        if self.site.fine_grained:
            return not_accessible("checks=read")
        status, conclusion = phase(check.state)
        run = {"event": suite.event, "workflow": {"name": suite.workflow}} if suite.workflow else None
        return {
            "__typename": "CheckRun",
            "databaseId": check.id,
            "name": check.name,
            "status": status.upper(),
            "conclusion": conclusion and conclusion.upper(),
            "title": check.title or None,
            "url": f"{project.url}/runs/{check.id}",
            "detailsUrl": f"{project.url}/runs/{check.id}",
            "startedAt": _CHECK_TIMES[0],
            "completedAt": conclusion and _CHECK_TIMES[1],
            "checkSuite": {"databaseId": suite.id, "workflowRun": run},
        }

    def said(self, project, issue, said, anchor="issuecomment-"):
        return {
            "__typename": "IssueComment",
            "id": f"C_{said.id}",
            "body": said.text,
            "createdAt": said.time,
            "author": actor(said.by),
            "authorAssociation": project.association(said.by),
            "viewerDidAuthor": said.by == self.user,
            "isMinimized": said.hidden,
            "url": f"{project.url_of(issue)}#{anchor}{said.id}",
            "repository": lambda: self.repository(project),
        }

    def issue(self, project, issue):
        shared = self.said(project, issue, issue.opening) | {
            "__typename": "Issue",
            "number": issue.number,
            "url": project.url_of(issue),
            "title": issue.title,
            "state": issue.state,
            "closed": issue.state != "OPEN",
            "labels": lambda orderBy, **paging: connection([{"name": name} for name in issue.labels], **paging),
            "comments": listing(lambda said: self.said(project, issue, said), issue.comments),
        }
        return shared | self.pull(project, issue) if isinstance(issue, Pull) else shared

    def pull(self, project, pull):
        @functools.cache
        def merge_state():
            state = project.merge_state(pull)
            pull.unknown_for = max(pull.unknown_for - 1, 0)
            return state

        def review(said):
            return self.said(project, pull, said, "pullrequestreview-") | {
                "state": said.state,
                "submittedAt": None if said.state == "PENDING" else said.time,
                "authorCanPushToRepository": project.may_write(said.by),
            }

        queue = project.rule(pull.base, "merge_queue")
        return {
            "__typename": "PullRequest",
            "id": f"PR_{project.id}_{pull.number}",
            "isDraft": pull.draft,
            "isCrossRepository": pull.source is not project,
            "headRepository": lambda: self.repository(pull.source),
            "baseRepository": lambda: self.repository(project),
            "headRefName": pull.branch,
            "headRefOid": pull.commit,
            "baseRefName": pull.base,
            "baseRef": lambda: self.ref(project, pull.base),
            "mergeStateStatus": merge_state,
            "mergeable": lambda: {"UNKNOWN": "UNKNOWN", "DIRTY": "CONFLICTING"}.get(merge_state(), "MERGEABLE"),
            "reviewDecision": project.review_decision(pull),
            "mergeCommit": {"oid": pull.merge_commit} if pull.merge_commit else None,
            "mergedBy": actor(pull.merged_by or None),
            "isMergeQueueEnabled": queue is not None,
            "isInMergeQueue": pull.queued,
            "mergeQueue": queue and {"configuration": {"mergeMethod": queue["merge_method"]}},
            "reviews": listing(review, pull.reviews),
            "latestOpinionatedReviews": lambda writersOnly, **paging: listing(review, project.opinions(pull))(**paging),
            "reviewRequests": listing(lambda name: {"id": f"RR_{name}", "requestedReviewer": actor(name)}, pull.asked),
            "reviewThreads": listing(lambda thread: self.thread(project, pull, thread), pull.threads),
            "commits": listing(lambda oid: {"commit": self.commit(project, oid)}, [pull.commit]),
        }

    def thread(self, project, pull, thread):
        outdated = project.is_outdated(pull, thread)
        return {
            "id": f"T_{thread.id}",
            "path": thread.path,
            "line": None if outdated else thread.line or 1,
            "originalLine": thread.line or 1,
            "diffSide": thread.side,
            "subjectType": "LINE" if thread.line else "FILE",
            "isOutdated": outdated,
            "isResolved": thread.resolved,
            "comments": listing(lambda said: self.line_comment(project, pull, thread, said), thread.comments),
        }

    def line_comment(self, project, pull, thread, said):
        own = {"state": said.state or "SUBMITTED", "diffHunk": thread.hunk}
        return self.said(project, pull, said, "discussion_r") | own

    def enqueue(self, input):
        project, pull = self._pull_with(input["pullRequestId"])
        if input.get("expectedHeadOid", pull.commit) != pull.commit:
            raise Refused(422, "Head sha didn't match expected head sha")
        if project.rule(pull.base, "merge_queue") is None or project.merge_state(pull) not in ("CLEAN", "UNSTABLE"):
            raise Refused(422, "Pull request is not ready to be enqueued")
        pull.queued = True
        project.touch(pull)
        return {"clientMutationId": None}

    def set_draft(self, draft, input):
        project, pull = self._pull_with(input["pullRequestId"])
        pull.draft = draft
        project.touch(pull)
        return {"clientMutationId": None}

    def set_resolved(self, resolved, input):
        """As on GitHub, it is no update of the pull request."""
        self._thread_with(input["threadId"])[2].resolved = resolved
        return {"clientMutationId": None}

    def reply(self, input):
        """It joins a review that the user has begun and not submitted."""
        project, pull, thread = self._thread_with(input["pullRequestReviewThreadId"])
        pending = any(review.by == self.user and review.state == "PENDING" for review in pull.reviews)
        thread.comments.append(self.site.said(self.user, input["body"], "PENDING" if pending else ""))
        if not pending:
            pull.reviews.append(self.site.said(self.user, "", "COMMENTED"))
            project.touch(pull)
        return {"comment": self.line_comment(project, pull, thread, thread.comments[-1])}

    def _pulls(self):
        return [(project, pull) for project in self.site.projects.values() for pull in project.pulls]

    def _pull_with(self, node_id):
        return _one([(p, pull) for p, pull in self._pulls() if node_id == f"PR_{p.id}_{pull.number}"], node_id)

    def _thread_with(self, node_id):
        return _one(
            [(p, pull, t) for p, pull in self._pulls() for t in pull.threads if node_id == f"T_{t.id}"], node_id
        )


def _one(found, node_id):
    if not found:
        raise not_found(f"Could not resolve to a node with the global id of '{node_id}'.")
    return found[0]


def _status(name, status):
    return {
        "__typename": "StatusContext",
        "id": f"SC_{status.id}",
        "context": name,
        "state": status.state.upper(),
        "description": status.description or None,
        "targetUrl": status.url or None,
        "createdAt": status.time,
    }


def _tree(project, expression):
    ref, _, folder = expression.partition(":")
    if ref.removeprefix("refs/heads/") not in project.bare.branches():
        return None
    paths = project.bare.git("ls-tree", "--name-only", ref, f"{folder}/").splitlines()
    entries = [
        {"name": path.rpartition("/")[2], "object": {"__typename": "Blob", "text": project.bare.text_of(ref, path)}}
        for path in paths
    ]
    return {"__typename": "Tree", "entries": entries} if entries else None
