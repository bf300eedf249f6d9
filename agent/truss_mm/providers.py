"""The model servers that mm knows by name. All speak OpenAI's chat completions, so each is only a row."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    title: str
    base_url: str
    # What to do when nothing answers, and when it lacks the model `{model}`.
    start: str
    fetch: str
    key_variable: str = ""
    # Its name for the limit on a reply's length.
    limit_parameter: str = "max_tokens"
    # It lists only what its owner installed, so the first will do when no model is set.
    local: bool = True
    # How to give a model a larger window.
    widen: str = "Give the server a larger window"


# No server and no model: `scripted.py` answers, inside this process.
SCRIPTED = Provider("the built-in script", "http://scripted.invalid/v1", "", "")
PROVIDERS = {
    "dmr": Provider(
        "Docker Model Runner",
        "http://localhost:12434/engines/v1",
        "Start it with `docker desktop enable model-runner --tcp=12434`",
        "Fetch one with `docker model pull {model}`",
        widen="Raise it with `docker model configure --context-size`",
    ),
    "llamacpp": Provider(
        "llama.cpp",
        "http://localhost:8080/v1",
        "Start it with `llama-server --jinja -m MODEL.gguf`",
        "Start `llama-server` with the model's file",
        widen="Start `llama-server` with a larger `--ctx-size`",
    ),
    "ollama": Provider(
        "Ollama",
        "http://localhost:11434/v1",
        "Start it with `ollama serve`",
        "Fetch one with `ollama pull {model}`",
        widen="Raise the context length in Ollama's settings, or run `OLLAMA_CONTEXT_LENGTH=32768 ollama serve`",
    ),
    "lmstudio": Provider(
        "LM Studio",
        "http://localhost:1234/v1",
        "Start it with `lms server start`",
        "Fetch one with `lms get {model}`",
        widen="Load the model with a larger context length",
    ),
    "openai": Provider(
        "OpenAI",
        "https://api.openai.com/v1",
        "Check the network and that the server is running",
        "Check which models your key may use",
        key_variable="OPENAI_API_KEY",
        limit_parameter="max_completion_tokens",
        local=False,
    ),
    "scripted": SCRIPTED,
}
# What `openai` stands for once it is given another address.
COMPATIBLE = Provider("the model server", "", "Check that it is running", "Check which models it has")
