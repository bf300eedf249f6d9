from tests.harnesses.rigs.rig import Rig
from tests.support.scripted_model import MODELS, Step, ToolCall

# US dollars for a million tokens.
PRICES = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
CONTEXT_WINDOW = 128_000


class PiRig(Rig):
    name = "pi"
    other_model = ("scripted/scripted-2", "scripted-2")
    slash_command = ("/compact", "compacted")

    def configure(self):
        model = {"input": ["text", "image"], "reasoning": True, "cost": PRICES, "contextWindow": CONTEXT_WINDOW}
        provider = {
            "baseUrl": f"{self.model.url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": name, **model} for name in MODELS],
        }
        settings = {
            "defaultProvider": "scripted",
            "defaultModel": MODELS[0],
            "retry": {"baseDelayMs": 50},
            # So that even a short chat has something to compact.
            "compaction": {"keepRecentTokens": 1},
        }
        self.write_json(".pi/agent/models.json", {"providers": {"scripted": provider}})
        self.write_json(".pi/agent/settings.json", settings)
        self.stack.env["PI_OFFLINE"] = "1"

    def shell(self, command):
        return [Step(tools=[ToolCall("bash", {"command": command})])]

    def edit(self, path, old, new):
        return [Step(tools=[ToolCall("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})])]
