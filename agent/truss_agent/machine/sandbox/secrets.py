"""The person's logins to other systems: where they are kept, and the variables that hold or lead to them."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from truss_agent.machine.sandbox.policy import resolved

# Desktop programs, which keep their logins as a browser does.
_APPS = ("1Password", "Bitwarden", "Slack", "discord", "Signal")
_IN_HOME = (
    # Keys, and their agents.
    *(".ssh", ".gnupg", ".password-store", ".1password", ".pki", ".vault-token", ".Xauthority"),
    # The tokens with which an editor runs code for Claude Code.
    ".claude/ide",
    # Forges.
    *(".git-credentials", ".git-credential-cache", ".cache/git/credential", ".netrc", ".gcm"),
    # Clouds, clusters and databases.
    *(".aws", ".azure", ".oci", ".boto", ".s3cfg", ".fly", ".wrangler", ".pulumi/credentials.json", ".pgpass"),
    *(".kube", ".minikube", ".docker", ".colima", ".lima", ".orbstack", ".rd", ".my.cnf", ".databrickscfg"),
    *(".terraformrc", ".terraform.d/credentials.tfrc.json", ".tsh", ".talos", ".gsutil", ".aliyun", ".mc"),
    *(".supabase/access-token", ".railway/config.json", ".modal.toml", ".kaggle", ".cache/huggingface/token"),
    ".cache/huggingface/stored_tokens",
    # The right to publish packages.
    *(".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".composer/auth.json"),
    # The tokens of servers that run things as the person.
    *(".gradle/daemon", ".m2/mvnd/registry", ".emacs.d/server", "Library/Jupyter/runtime"),
    # Commands as they were typed, tokens and all.
    *(".bash_history", ".zsh_history", ".zsh_sessions", ".python_history", ".psql_history", ".mysql_history"),
    # Browsers, mail and keychains.
    *(".mozilla", ".thunderbird", ".librewolf", ".var/app", "snap/firefox", "snap/chromium"),
    *(f"Library/{name}" for name in ("Keychains", "Cookies", "Safari", "Mail", "Messages", "Containers")),
    *(
        f"Library/Application Support/{name}"
        for name in ("Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc", "Vivaldi")
    ),
    *(f"Library/Application Support/{name}" for name in ("glab-cli", "tea", "doctl", "truss", "com.vercel.cli")),
    *(f"Library/Application Support/{name}" for name in ("pypoetry/auth.toml", "com.operasoftware.Opera", *_APPS)),
    "Library/Group Containers",
)
_IN_CONFIG = (
    *("gh", "hub", "glab-cli", "tea", "git/credentials", "github-copilot"),
    *("gcloud", "doctl", "hcloud", "rclone", "netlify", ".wrangler", "op", "sops", "argocd", "containers/auth.json"),
    *("scw", "stripe", "helm/registry", "configstore/firebase-tools.json", "pypoetry/auth.toml", "composer/auth.json"),
    *_APPS,
    *(
        "google-chrome",
        "google-chrome-beta",
        "chromium",
        "BraveSoftware",
        "microsoft-edge",
        "vivaldi",
        "opera",
        "mozilla",
    ),
)
_IN_DATA = (
    *("keyrings", "kwalletd", "python_keyring", "forgejo-cli", "com.vercel.cli", "gem/credentials"),
    *("fish/fish_history", "atuin", "jupyter/runtime", "truss", "truss-node"),
)
_ON_THE_MACHINE = ("/run/secrets", "/etc/kubernetes", "/etc/rancher")
# Under WSL: the sockets through which a Windows program is started, and the logins on that side.
_WSL_SOCKETS = Path("/run/WSL")
_WINDOWS_HOMES = Path("/mnt/c/Users")
_IN_WINDOWS_HOME = (".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".git-credentials", "AppData")
# Each moves one of the above elsewhere.
_PATH_VARIABLES = (
    *("GNUPGHOME", "PASSWORD_STORE_DIR", "SSH_AUTH_SOCK", "NETRC", "XAUTHORITY", "XDG_RUNTIME_DIR"),
    *("GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "KUBECONFIG", "DOCKER_CONFIG", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("HISTFILE", "PGPASSFILE", "SOPS_AGE_KEY_FILE", "REGISTRY_AUTH_FILE", "RCLONE_CONFIG", "TF_CLI_CONFIG_FILE"),
)
_SECRET_VARIABLE = re.compile(
    r"""(GH|GITHUB|GITLAB|GL|GLAB|GITEA|FORGEJO|CODEBERG|BITBUCKET|CI_JOB)_(\w+_)?(TOKEN|PAT|PASSWORD)
    | HOMEBREW_GITHUB_API_TOKEN | OAUTH_TOKEN
    | AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN) | (AZURE|ARM)_CLIENT_SECRET | CLOUDSDK_AUTH_ACCESS_TOKEN
    | (VAULT|NOMAD|CONSUL_HTTP|HCLOUD|DIGITALOCEAN_ACCESS|CLOUDFLARE_API|FLY_API|VERCEL|OP_SERVICE_ACCOUNT)_TOKEN
    | (NETLIFY_AUTH|PULUMI_ACCESS|DOPPLER|TFE|UV_PUBLISH|CARGO_REGISTRY)_TOKEN | (TF|POETRY_PYPI)_TOKEN_\w+
    | (TWINE|UV_PUBLISH)_PASSWORD | (GEM_HOST|HEROKU)_API_KEY | OP_SESSION_\w+ | BW_SESSION | SOPS_AGE_KEY
    | SSH_AUTH_SOCK | SSH_AGENT_PID | GPG_AGENT_INFO | DBUS_SESSION_BUS_ADDRESS | XDG_RUNTIME_DIR | TMUX(_PANE)?
    | VSCODE_(IPC_HOOK_CLI|GIT_IPC_HANDLE)""",
    re.VERBOSE,
)
# Those of them that Truss itself would sign in with. They are left out even where the sandbox is off.
own_login_variables: set[str] = set()


def secret_paths(env: Mapping[str, str], home: Path) -> frozenset[Path]:
    """Whether they exist or not. `home` is the person's."""
    configs = {home / ".config", Path(env.get("XDG_CONFIG_HOME") or home / ".config")}
    datas = {home / ".local/share", Path(env.get("XDG_DATA_HOME") or home / ".local/share")}
    moved = [each for name in _PATH_VARIABLES for each in env.get(name, "").split(os.pathsep)]
    places = resolved(
        [
            *(f"{home}/{name}" for name in _IN_HOME),
            *(f"{config}/{name}" for config in configs for name in _IN_CONFIG),
            *(f"{data}/{name}" for data in datas for name in _IN_DATA),
            *(path for path in moved if path.startswith("/")),
            *_on_the_machine(),
            f"/run/user/{os.getuid()}",
        ]
    )
    if (cargo := Path(env.get("CARGO_HOME", ""))).is_absolute():
        places |= resolved(cargo / name for name in ("credentials", "credentials.toml"))
    linked = {target for name in (".ssh", ".aws", ".kube") for target in _link_targets(home / name)}
    # A variable may name what cannot be done without, such as /dev/null, /tmp or the home folder itself.
    needed = resolved([home, *home.parents, "/tmp", os.devnull])
    return (places | {target for target in linked if target.is_relative_to(home)}) - needed


def holds_a_login(variable: str) -> bool:
    return bool(_SECRET_VARIABLE.fullmatch(variable))


def _on_the_machine() -> list[Path]:
    """Only those that can be read. To hide one in /etc, Landlock must bind itself to today's resolv.conf."""
    places = [*map(Path, _ON_THE_MACHINE), _WSL_SOCKETS]
    if _WSL_SOCKETS.exists():
        with contextlib.suppress(OSError):
            places += [home / name for home in _WINDOWS_HOMES.iterdir() for name in _IN_WINDOWS_HOME]
    return [place for place in places if os.access(place, os.R_OK)]


def _link_targets(folder: Path) -> Iterator[Path]:
    """Tools that manage a person's settings keep the files elsewhere, and link each."""
    with contextlib.suppress(OSError):
        yield from resolved(entry.path for entry in os.scandir(folder) if entry.is_symlink())
