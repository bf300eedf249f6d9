"""What it takes to reach the providers that pi, opencode and Hermes know by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from truss_agent.harnesses import clouds
from truss_api.manifest import SandboxEntry


@dataclass(frozen=True)
class _Provider:
    # These three are separated by spaces. The hosts include where a login is renewed.
    names: str
    keys: str
    hosts: str


_PROVIDERS = (
    _Provider("anthropic", "ANTHROPIC_API_KEY ANTHROPIC_OAUTH_TOKEN", "api.anthropic.com platform.claude.com"),
    _Provider("openai openai-api", "OPENAI_API_KEY", "api.openai.com"),
    _Provider("openai openai-codex", "", "chatgpt.com auth.openai.com"),
    _Provider("google gemini", "GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY", "generativelanguage.googleapis.com"),
    _Provider("github-copilot copilot", "COPILOT_GITHUB_TOKEN", "*.githubcopilot.com api.github.com"),
    _Provider("openrouter", "OPENROUTER_API_KEY", "openrouter.ai"),
    _Provider("opencode opencode-go opencode-zen", "OPENCODE_API_KEY", "opencode.ai"),
    _Provider("nous", "", "inference-api.nousresearch.com portal.nousresearch.com"),
    _Provider("deepseek", "DEEPSEEK_API_KEY", "api.deepseek.com"),
    _Provider("xai", "XAI_API_KEY", "api.x.ai"),
    _Provider("groq", "GROQ_API_KEY", "api.groq.com"),
    _Provider("mistral", "MISTRAL_API_KEY", "api.mistral.ai"),
    _Provider("cerebras", "CEREBRAS_API_KEY", "api.cerebras.ai"),
    _Provider("fireworks fireworks-ai", "FIREWORKS_API_KEY", "api.fireworks.ai"),
    _Provider("zai", "ZAI_API_KEY", "api.z.ai"),
    _Provider("moonshotai kimi-coding", "MOONSHOT_API_KEY KIMI_API_KEY", "api.moonshot.ai api.kimi.com"),
    _Provider("minimax", "MINIMAX_API_KEY", "api.minimax.io"),
    _Provider("huggingface", "", "router.huggingface.co"),
    _Provider("vercel vercel-ai-gateway", "AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
)


def of_providers(names: Iterable[object], urls: Iterable[object], env: Mapping[str, str]) -> SandboxEntry:
    """For those that its settings name, and those for which it has a key. A cloud counts only if it is named."""
    named = {str(name).lower() for name in names}
    used = [
        each for each in _PROVIDERS if named.intersection(each.names.split()) or any(map(env.get, each.keys.split()))
    ]
    needs = SandboxEntry(hosts=[url for url in urls if isinstance(url, str) and "://" in url])
    needs |= SandboxEntry(hosts=[host for each in used for host in each.hosts.split()])
    if named & {"amazon-bedrock", "bedrock"}:
        needs |= clouds.aws(env)
    if named & {"google-vertex", "google-vertex-anthropic", "vertex"}:
        needs |= clouds.google(env)
    return needs
