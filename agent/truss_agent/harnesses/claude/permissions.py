"""What Claude Code asks of a person, as approvals. Each function returns the response to its control request."""

from urllib.parse import urlsplit

from truss_agent.harnesses.adapter import Json, Launch, Reporter
from truss_agent.harnesses.claude import tools
from truss_agent.harnesses.claude.settings import MODES
from truss_agent.harnesses.claude.transcript import ClaudeTranscript
from truss_agent.harnesses.forms import form_content, form_questions
from truss_agent.harnesses.native import answers_by_question, permission, questionnaire
from truss_agent.harnesses.rows import denial, first_line
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import Approval, ApprovalOption

_ACCEPT_EDITS = {"type": "setMode", "mode": "acceptEdits", "destination": "session"}
_PLAN_OPTIONS = (
    ApprovalOption(id="allow", label="Carry it out", kind=approval_pb2.OPTION_KIND_ALLOW_ONCE),
    ApprovalOption(id="acceptEdits", label="Carry it out, accepting edits", kind=approval_pb2.OPTION_KIND_ALLOW_ALWAYS),
    ApprovalOption(id="deny", label="Keep planning", kind=approval_pb2.OPTION_KIND_DENY_ONCE),
)


async def answer_tool_request(request: Json, launch: Launch, transcript: ClaudeTranscript, reporter: Reporter) -> Json:
    name, arguments = request["tool_name"], request["input"]
    tool = await tools.preview(name, arguments, launch)
    item_id = transcript.tool_previewed(request["tool_use_id"], tool)
    # What an option changes beyond this one call, by its id.
    updates: dict[str, Json] = {}
    if name == "AskUserQuestion":
        approval = questionnaire(arguments["questions"], item_id)
    elif name == "ExitPlanMode":
        updates["acceptEdits"] = _ACCEPT_EDITS
        approval = Approval(kind=approval_pb2.APPROVAL_KIND_PLAN, title="Carry out this plan?", item_id=item_id)
        approval.options.extend(_PLAN_OPTIONS)
        approval.description.text = arguments.get("plan") or "The agent wrote no plan."
    else:
        options = []
        for number, update in enumerate(_suggestions(request), 1):
            if label := _label(update):
                option_id = f"allow-{number}"
                updates[option_id] = update
                options.append(ApprovalOption(id=option_id, label=label, kind=approval_pb2.OPTION_KIND_ALLOW_ALWAYS))
        approval = permission(tool, item_id, options)
        approval.description.text = request.get("decision_reason", "")
    answer = await reporter.ask(approval)
    if not (answer and answer.allowed):
        return {"behavior": "deny", "message": denial(answer)}
    if approval.questions:
        arguments = arguments | {"answers": answers_by_question(approval, answer)}
    response = {"behavior": "allow", "updatedInput": arguments}
    if answer.option_id in updates:
        response["updatedPermissions"] = [updates[answer.option_id]]
    return response


async def answer_elicitation(request: Json, reporter: Reporter) -> Json:
    """An MCP server wants a form filled in, or a page visited."""
    schema, url = request.get("requested_schema") or {}, request.get("url", "")
    if url and urlsplit(url).scheme not in ("http", "https"):
        return {"action": "decline"}
    title = first_line(f"{request['mcp_server_name']} asks")
    approval = Approval(
        kind=approval_pb2.APPROVAL_KIND_QUESTION, title=title, url=url, questions=form_questions(schema)
    )
    approval.description.text = request["message"]
    if (answer := await reporter.ask(approval)) is None:
        return {"action": "cancel"}
    if not answer.allowed:
        return {"action": "decline"}
    return {"action": "accept"} if url else {"action": "accept", "content": form_content(schema, answer.replies)}


def _suggestions(request: Json) -> list[Json]:
    """Any other destination is one of the user's settings files, which Truss never changes."""
    offered = [] if request.get("suppress_always_allow_rule") else request.get("permission_suggestions", [])
    return [update for update in offered if update.get("destination") == "session"]


def _label(update: Json) -> str:
    match update:
        case {"type": "setMode", "mode": mode} if mode in MODES:
            return f"Allow, and switch to “{MODES[mode].name}”"
        case {"type": "addDirectories", "directories": folders}:
            return f"Allow, and open {', '.join(folders)} to it for now"
        case {"type": "addRules", "behavior": "allow", "rules": rules}:
            scopes = (f"{rule['toolName']}({rule.get('ruleContent', '*')})" for rule in rules)
            return f"Allow, and stop asking about {', '.join(scopes)} for now"
    return ""
