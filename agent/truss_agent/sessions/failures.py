"""Why a turn failed, for a person. Harnesses pass on a provider's refusal as it came, with its JSON."""

import json
import re

_STATUS = re.compile(r"(?:^|\b(?:HTTP|Error|code|status):? )(4\d\d)\b", re.IGNORECASE)
_ADVICE = {
    "400": "The model's provider refused the request. Try another model, or compact or fork the chat if it is long.",
    "403": "The model's provider does not allow this. Check that the account may use this model.",
    "413": "The request was too large for the model's provider. Compact or fork the chat, or attach less.",
}


def in_plain_words(error: str) -> str:
    """The provider's own sentence in place of its JSON, and on the next line what to do. Other text stays as it is."""
    headline, *rest = _without_json(error).split("\n")
    status = _STATUS.search(headline)
    advice = [_ADVICE[status[1]]] if status and status[1] in _ADVICE else []
    return "\n".join([headline, *advice, *rest])


def _without_json(error: str) -> str:
    start = error.partition("\n")[0].find("{")
    if start < 0:
        return error
    try:
        body, end = json.JSONDecoder().raw_decode(error, start)
    except (ValueError, RecursionError):
        return error
    sentence = _sentence_in(body)
    return error[:start] + sentence + error[end:] if sentence else error


def _sentence_in(body: object) -> str:
    if isinstance(body, dict):
        return next(filter(None, (_sentence_in(body.get(key)) for key in ("error", "message", "detail"))), "")
    return body if isinstance(body, str) else ""
