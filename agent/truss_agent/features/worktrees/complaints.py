"""What git says when a remote fails it, in plain words."""

import re

from truss_api.errors import Reason, TrussError

_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]+@")
_SEE_BELOW = "Mend what git says below, and try again."
_HOOK_REFUSED = "Your pre-push hook refused it."
# The first that git's words match.
_CAUSES = {
    r"^git pre-push failed": _HOOK_REFUSED + " {advice}",
    r"protected branch|branch .* is protected|GH006|GH013": "The branch is protected there, or the push breaks a rule "
    "of the repository. {advice}",
    r"could not read (Username|Password)|unable to get password|Authentication failed|Permission denied \(|error: 401"
    r"|HTTP Basic: Access denied": "This host has no login that {remote} accepts, or it has expired. Sign in so that "
    "`git fetch {remote}` works there without a prompt.",
    r"Host key verification failed": "This host does not know the SSH key of {remote}. Run `git fetch {remote}` there "
    "once, and check it.",
    r"error: 403|Permission to .* denied|not allowed to (push|upload)|permission denied for writing"
    r"|Write access .* not granted": "Your login may not do that. To push to a fork, add it as a remote and run "
    "`git config remote.pushDefault NAME`.",
    r"Could not resolve|Failed to connect|Connection (refused|timed out|reset)|Network is unreachable|error: 50\d"
    r"|Empty reply from server|^git \S+ took over": "{remote} could not be reached. Try again once it is back.",
}


def explained(error: TrussError, what: str, remote: str, advice: str = _SEE_BELOW) -> TrussError:
    """A sentence on `what` failed and one on why, with git's own words below. `advice` is for a refusal."""
    found = (cause for sign, cause in _CAUSES.items() if re.search(sign, error.message, re.IGNORECASE))
    cause = next(found, "{advice}").format(remote=remote, advice=advice)
    return TrussError(Reason.GIT_FAILED, f"{what} {cause}\n{complaint(error)}")


def is_from_hook(error: TrussError) -> bool:
    """Of one that was explained."""
    return _HOOK_REFUSED in error.message.partition("\n")[0]


def complaint(error: TrussError) -> str:
    """What git said."""
    return without_logins(re.sub(r"^git \S+ failed: ", "", error.message))


def without_logins(text: str) -> str:
    """A remote's address may hold a token."""
    return _LOGIN_IN_URL.sub("", text)
