"""The part of a pull request's body that Truss writes again at each push. The rest is the person's."""

import re

_START, _END = "<!-- truss:proof -->", "<!-- /truss:proof -->"
_BLOCK = re.compile(rf"{_START}(?:(?!{_START}).)*?{_END}", re.DOTALL)


def has_proof(body: str) -> bool:
    return bool(_BLOCK.search(body))


def without_proof(body: str) -> str:
    """A body that came with a block of its own, as an agent's words may, loses that too."""
    while _START in body or _END in body:
        body = _BLOCK.sub("", body).replace(_START, "").replace(_END, "")
    return body.strip()


def with_proof(body: str, proof: str) -> str:
    block = f"{_START}\n{without_proof(proof)}\n{_END}" if proof else ""
    return "\n\n".join(filter(None, (without_proof(body), block)))
