"""Why a turn failed, for a person. Harnesses pass on a provider's refusal as it came, with its JSON."""

import json
import re

from truss_agent.harnesses.catalog.located import Located

_STATUS = re.compile(r"(?:^|\b(?:HTTP|Error|code|status):? )(4\d\d)\b", re.IGNORECASE)
# Within the first line, or as the second.
_JSON_START = re.compile(r"[^{\n]*\n?(?=\{)")
_REFUSED_BY_SYSTEM = re.compile(r"read-only file system|permission denied|operation not permitted|EROFS|EACCES", re.I)
_ADVICE = {
    "400": "The model's provider refused the request. Try another model, or compact or fork the chat if it is long.",
    "403": "The model's provider does not allow this. Check that the account may use this model.",
    "413": "The request was too large for the model's provider. Compact or fork the chat, or attach less.",
}


def in_plain_words(error: str) -> str:
    """The provider's own sentence in place of its JSON, and on the next line what to do. Other text stays as it is."""
    headline, *rest = _without_json(error).split("\n")
    advice = _ADVICE.get(_status_in(error))
    return "\n".join([headline, advice, *rest] if advice else [headline, *rest])


def with_sandbox_advice(cause: str, harness: Located) -> str:
    """For a confined harness that failed: what to do, on the second line, if it was refused a file."""
    name, profile = harness.row.name, harness.declaration.definition
    if profile:
        cure = f"Remove {name}, and add it again with `--state FOLDER` for each folder that it writes."
    elif harness.declaration.plugin:
        cure = "Name what it writes in `state`, under `[harness.sandbox]` in its plugin's manifest."
    else:
        cure = f"`trussctl harness add NAME --base {name} --state FOLDER` makes a profile that may write more."
    advice = f"The sandbox may have refused it a file. {cure}"
    if advice in cause or not _REFUSED_BY_SYSTEM.search(cause):
        return cause
    headline, *rest = cause.split("\n")
    return "\n".join([headline, advice, *rest])


def _status_in(error: str) -> str:
    if found := _STATUS.search(error.partition("\n")[0]):
        return found[1]
    return "400" if '"invalid_request_error"' in error else ""


def _without_json(error: str) -> str:
    if not (lead := _JSON_START.match(error)):
        return error
    try:
        body, end = json.JSONDecoder().raw_decode(error, lead.end())
    except (ValueError, RecursionError):
        return error
    if not (sentence := _sentence_in(body)):
        return error
    return (lead[0].rstrip() if sentence in lead[0] else lead[0] + sentence) + error[end:]


def _sentence_in(body: object) -> str:
    if isinstance(body, dict):
        return next(filter(None, (_sentence_in(body.get(key)) for key in ("error", "message", "detail"))), "")
    return body if isinstance(body, str) else ""
