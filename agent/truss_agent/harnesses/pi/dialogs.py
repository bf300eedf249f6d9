"""The dialogs that pi's extensions open, ours and others', as approvals."""

import json
from datetime import UTC, datetime, timedelta

from truss_agent.harnesses.adapter import Json, Reporter
from truss_agent.harnesses.native import answers_by_question, permission, questionnaire
from truss_agent.harnesses.pi.transcript import PiTranscript
from truss_agent.harnesses.rows import denial, first_line
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import Approval
from truss_api.v1.common_pb2 import Setting

DIALOG_METHODS = frozenset({"select", "confirm", "input", "editor"})
DISMISSED = {"cancelled": True}


async def answer_dialog(request: Json, transcript: PiTranscript, reporter: Reporter) -> Json:
    """The fields of the `extension_ui_response`, once a person has answered."""
    if request["title"] == "truss:permission":
        call = json.loads(request["placeholder"])
        item = transcript.tool_previewed(call["id"], call["name"], call["input"], call["preview"])
        approval = permission(item.tool_call, item.id)
    elif request["title"] == "truss:question":
        call = json.loads(request["placeholder"])
        approval = questionnaire(call["questions"], transcript.tool_item_id(call["id"]))
    else:
        return await _answer_other_extension(request, reporter)
    answer = await reporter.ask(approval)
    if answer and answer.allowed:
        text = "\n".join(f"{question}\n→ {reply}" for question, reply in answers_by_question(approval, answer).items())
        return {"value": json.dumps({"allowed": True, "text": text})}
    return {"value": json.dumps({"allowed": False, "text": denial(answer)})}


async def _answer_other_extension(request: Json, reporter: Reporter) -> Json:
    method, title = request["method"], request["title"]
    approval = Approval(kind=approval_pb2.APPROVAL_KIND_QUESTION, title=first_line(title))
    options = ["Yes", "No"] if method == "confirm" else request.get("options", [])
    question = approval.questions.add(
        id="1",
        text=request.get("message") or title,
        choices=[Setting.Choice(value=option, name=option) for option in options],
        optional=not options,
    )
    if hint := request.get("placeholder"):
        question.text += f" ({hint})"
    if prefill := request.get("prefill", ""):
        quoted = "".join(f"\n    {line}" for line in prefill.split("\n"))
        approval.description.text = f"With no answer, it stays:\n{quoted}"
    if timeout := request.get("timeout"):
        approval.expire_time.FromDatetime(datetime.now(UTC) + timedelta(milliseconds=timeout))
    answer = await reporter.ask(approval)
    if not (answer and answer.allowed):
        return DISMISSED
    value = answers_by_question(approval, answer)[question.text]
    return {"confirmed": value == "Yes"} if method == "confirm" else {"value": value or prefill}
