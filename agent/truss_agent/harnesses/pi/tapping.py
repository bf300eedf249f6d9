"""What the model tap must know of pi's settings. Its extension redirects each provider as it comes into use."""

import json
from contextlib import suppress

from truss_agent.harnesses.adapter import Redirection
from truss_agent.harnesses.stored import user_path


def redirect(process: Redirection) -> None:
    """Its `httpProxy` stands in for the variables that are not set. It goes on without settings that it cannot read."""
    path = user_path(process.env, process.env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent") / "settings.json"
    with suppress(OSError, ValueError, AttributeError):
        if proxy := json.loads(path.read_bytes()).get("httpProxy"):
            process.env = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, **process.env}
