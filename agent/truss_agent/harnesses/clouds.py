"""The logins to clouds, which only a harness that gets its model there may use."""

from collections.abc import Mapping

from truss_api.manifest import SandboxEntry


def is_on(env: Mapping[str, str], name: str) -> bool:
    return env.get(name, "").lower() not in ("", "0", "false")


def aws(env: Mapping[str, str]) -> SandboxEntry:
    """A key that is for Bedrock alone makes the login needless."""
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
    services = ("bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso")
    hosts = [f"{service}.{region}.amazonaws.com" for service in services]
    if env.get("AWS_BEARER_TOKEN_BEDROCK"):
        return SandboxEntry(hosts=hosts)
    return SandboxEntry(
        secrets=["~/.aws", "${AWS_SHARED_CREDENTIALS_FILE:-}", "${AWS_WEB_IDENTITY_TOKEN_FILE:-}"],
        variables=["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"],
        hosts=hosts,
    )


def google(env: Mapping[str, str]) -> SandboxEntry:
    region = env.get("CLOUD_ML_REGION") or env.get("GOOGLE_CLOUD_LOCATION") or "us-central1"
    login = "${CLOUDSDK_CONFIG:-~/.config/gcloud}/application_default_credentials.json"
    return SandboxEntry(
        secrets=[env.get("GOOGLE_APPLICATION_CREDENTIALS") or login],
        hosts=[f"{service}.googleapis.com" for service in ("aiplatform", f"{region}-aiplatform", "oauth2", "sts")],
    )


def azure(resource: str, *, has_key: bool) -> SandboxEntry:
    hosts = [f"{resource}.services.ai.azure.com"] if resource else []
    if has_key:
        return SandboxEntry(hosts=hosts)
    return SandboxEntry(
        secrets=["${AZURE_CONFIG_DIR:-~/.azure}"],
        variables=["AZURE_CLIENT_SECRET"],
        hosts=[*hosts, "login.microsoftonline.com"],
    )
