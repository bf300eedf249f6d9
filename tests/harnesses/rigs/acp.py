"""Rigs for the built-in harnesses that speak ACP."""

import json

from tests.harnesses.rigs.rig import Rig
from tests.support import pinned
from tests.support.scripted_model import MODELS, Step, ToolCall


def calling(tool, **args):
    return [Step(tools=[ToolCall(tool, args)])]


class HermesRig(Rig):
    name = "hermes"
    other_model = ("custom:scripted-2", "scripted-2")

    def configure(self):
        model = {"provider": "custom", "default": MODELS[0], "base_url": f"{self.model.url}/v1", "api_key": "dummy"}
        self.write_json(
            ".hermes/config.yaml",
            {
                "model": {**model, "context_length": 128_000, "supports_vision": True},
                "security": {"tirith_enabled": False, "allow_lazy_installs": False},
                "approvals": {"mode": "manual"},
            },
        )

    def shell(self, command):
        # It asks only about commands that it thinks risky.
        return calling("terminal", command=f"rm -rf ./absent; {command}")

    def edit(self, path, old, new):
        return calling("patch", path=str(path), old_string=old, new_string=new)


class DshRig(Rig):
    name = "dsh"
    other_model = ('["deepseek-official","deepseek-v4-pro"]', "deepseek-v4-pro")
    image_model = "deepseek-flash"

    def configure(self):
        if bubblewrap := pinned.bubblewrap():
            self.link(bubblewrap)
        self.stack.env.update(DEEPSEEK_BASE_URL=self.model.url, DEEPSEEK_API_KEY="dummy", DSH_TELEMETRY_MODE="DISABLED")

    def shell(self, command):
        # It asks only when a call wants more than its sandbox gives.
        more = {"sandbox_permissions": "danger-full-access", "justification": "The test needs it."}
        return calling("bash", command=command, description="Run it", **more)

    def edit(self, path, old, new):
        path = str(path)
        return calling("read", file_path=path) + calling("edit", file_path=path, old_string=old, new_string=new)


class OpencodeRig(Rig):
    name = "opencode"
    stores_usage = False
    other_model = ("scripted/scripted-2", "scripted-2")

    def configure(self):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"},
            "models": {name: {"modalities": {"input": ["text", "image"], "output": ["text"]}} for name in MODELS},
        }
        config = {
            "model": f"scripted/{MODELS[0]}",
            "provider": {"scripted": provider},
            "enabled_providers": ["scripted"],
            "permission": {"bash": "ask", "edit": "ask"},
            "autoupdate": False,
            "share": "disabled",
        }
        self.stack.env.update(OPENCODE_CONFIG_CONTENT=json.dumps(config), OPENCODE_DISABLE_MODELS_FETCH="1")

    def shell(self, command):
        return calling("bash", command=command, description="Run it")

    def edit(self, path, old, new):
        path = str(path)
        return calling("read", filePath=path) + calling("edit", filePath=path, oldString=old, newString=new)


class GeminiRig(Rig):
    name = "gemini"
    other_model = ("gemini-3.5-flash-lite", "gemini-3.5-flash-lite")

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write_json(".gemini/settings.json", settings)
        self.stack.env.update(
            GOOGLE_GEMINI_BASE_URL=self.model.url, GEMINI_API_KEY="dummy", GEMINI_CLI_TRUST_WORKSPACE="true"
        )

    def shell(self, command):
        return calling("run_shell_command", command=command)

    def edit(self, path, old, new):
        return calling("replace", file_path=str(path), old_string=old, new_string=new, instruction="Replace it.")


class CodexRig(Rig):
    name = "codex"
    stores_usage = False
    other_model = ("gpt-6.2-astra", "gpt-6.2-astra")

    def configure(self):
        provider = {"name": "Scripted", "base_url": f"{self.model.url}/v1", "wire_api": "responses"}
        config = {
            "model": MODELS[0],
            "model_provider": "scripted",
            "model_providers": {"scripted": {**provider, "env_key": "OPENAI_API_KEY"}},
            "analytics": {"enabled": False},
        }
        # In its default mode a second model, not the user, answers requests for permission.
        self.stack.env["INITIAL_AGENT_MODE"] = "workspace-write"
        self.stack.env.update(CODEX_CONFIG=json.dumps(config), OPENAI_API_KEY="dummy")

    def shell(self, command):
        more = {"sandbox_permissions": "require_escalated", "justification": "The test needs it."}
        return calling("exec_command", cmd=command, yield_time_ms=30_000, **more)

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return calling("exec_command", cmd=f"apply_patch <<'EOF'\n{patch}\nEOF")
