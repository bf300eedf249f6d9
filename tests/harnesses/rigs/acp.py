"""Rigs for the built-in harnesses that speak ACP."""

import json
import shlex
import subprocess

import pexpect

from tests.harnesses.rigs.rig import Rig, calling
from tests.support import pinned
from tests.support.scripted_model import MODELS, Step, ToolCall
from tests.support.waiting import wait_for


class HermesRig(Rig):
    name = "hermes"
    asks_for_a_title = True
    other_model = ("custom:scripted-2", "scripted-2")
    other_mode = "accept_edits"
    slash_command = ("/version", "0.19.0")
    prompt_option = "chat --quiet --query"

    def install(self):
        super().install()
        self.link(pinned.program(self.name).with_name("hermes"))

    def configure(self):
        model = {"provider": "custom", "default": MODELS[0], "base_url": f"{self.model.url}/v1", "api_key": "dummy"}
        self.write_json(
            ".hermes/config.yaml",
            {
                "model": {**model, "context_length": 128_000, "supports_vision": True},
                "compression": {"protect_last_n": 1},
                "security": {"tirith_enabled": False, "allow_lazy_installs": False},
            },
        )

    def shell(self, command):
        # It asks only about commands that it thinks risky.
        return calling("terminal", command=f"rm -rf ./absent; {command}")

    def edit(self, path, old, new):
        return calling("patch", path=str(path), old_string=old, new_string=new)

    def plan(self, task):
        return calling("todo", todos=[{"id": "1", "content": task, "status": "pending"}])

    def remember(self, words):
        return calling("memory", action="add", target="memory", content=words)

    def kanban(self, *args):
        command = [self.stack.bin / "hermes", "kanban", *args]
        done = subprocess.run(command, env=self.stack.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout


class DshRig(Rig):
    name = "dsh"
    key = "dummy-k3y"
    other_model = ('["deepseek-official","deepseek-v4-pro"]', "deepseek-v4-pro")
    image_model = "deepseek-flash"

    def configure(self):
        if "bwrap" in pinned.TOOLS:
            self.link(pinned.tool("bwrap"))
        self.stack.env.update(
            DEEPSEEK_BASE_URL=self.model.url, DEEPSEEK_API_KEY=self.key, DSH_TELEMETRY_MODE="DISABLED"
        )

    def shell(self, command):
        # It asks only when a call wants more than its sandbox gives.
        more = {"sandbox_permissions": "danger-full-access", "justification": "The test needs it."}
        return calling("bash", command=command, description="Run it", **more)

    def edit(self, path, old, new):
        path = str(path)
        return calling("read", file_path=path) + calling("edit", file_path=path, old_string=old, new_string=new)

    def plan(self, task):
        return calling("todo_write", todos=[{"content": task, "status": "pending"}])

    def compact(self, chat):
        chat.run(self.model.script("full", Step("The maximum context length is exceeded.", status=400)))

    def with_prompt(self, native_command, prompt):
        return f"echo {shlex.quote(prompt)} | ({native_command})"


class OpencodeRig(Rig):
    name = "opencode"
    key = "dummy-k3y"
    tool_prefix = "truss_"
    slow = True
    other_mode = "plan"
    slash_command = ("/init", "AGENTS.md")
    prompt_option = "run"
    other_model = ("scripted/scripted-2", "scripted-2")

    def configure(self):
        model = {
            "modalities": {"input": ["text", "image"], "output": ["text"]},
            "limit": {"context": 128_000, "output": 8000},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": self.key},
            "models": dict.fromkeys(MODELS, model),
        }
        config = {
            "model": f"scripted/{MODELS[0]}",
            "provider": {"scripted": provider},
            "enabled_providers": ["scripted"],
            "autoupdate": False,
            "share": "disabled",
        }
        self.stack.env.update(OPENCODE_CONFIG_CONTENT=json.dumps(config), OPENCODE_DISABLE_MODELS_FETCH="1")

    def shell(self, command):
        return calling("bash", command=command, description="Run it")

    def edit(self, path, old, new):
        path = str(path)
        return calling("read", filePath=path) + calling("edit", filePath=path, oldString=old, newString=new)

    def plan(self, task):
        return calling("todowrite", todos=[{"content": task, "status": "pending", "priority": "high"}])


class GeminiRig(Rig):
    name = "gemini"
    tool_prefix = "mcp_truss_"
    slow = True
    other_mode = "autoEdit"
    slash_command = ("/about", "0.72.0")
    other_model = ("gemini-3.5-flash-lite", "gemini-3.5-flash-lite")

    def configure(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 2},
        }
        self.write_json(".gemini/settings.json", settings)
        self.stack.env.update(
            GOOGLE_GEMINI_BASE_URL=self.model.url, GEMINI_API_KEY="dummy", GEMINI_CLI_TRUST_WORKSPACE="true"
        )

    def shell(self, command):
        return calling("run_shell_command", command=command)

    def edit(self, path, old, new):
        return calling("replace", file_path=str(path), old_string=old, new_string=new, instruction="Replace it.")

    def compact(self, chat):
        chat.run(self.model.script("full", Step("Nearly full.", input_tokens=700_000)))


class CodexRig(Rig):
    name = "codex"
    key = "dummy-k3y"
    taps_side_calls = False
    slow = True
    other_mode = "read-only"
    slash_command = ("/status", "Directory")
    prompt_option = ""
    other_model = ("gpt-6.2-astra", "gpt-6.2-astra")

    def install(self):
        super().install()
        self.link(pinned.program(self.name).with_name("codex"))

    def configure(self):
        config = self.stack.user_home / ".codex/config.toml"
        config.parent.mkdir()
        config.write_text(f"""
            model = "{MODELS[0]}"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            features.plugins = false
            tools.update_plan.enabled = true
            projects."{self.stack.project}".trust_level = "trusted"

            [model_providers.scripted]
            name = "Scripted"
            base_url = "{self.model.url}/v1"
            wire_api = "responses"
            env_key = "OPENAI_API_KEY"
        """)
        self.stack.env["OPENAI_API_KEY"] = self.key

    def leave_terminal(self, terminal):
        def has_left():
            terminal.sendcontrol("d")
            return terminal.expect([pexpect.EOF, pexpect.TIMEOUT], timeout=1) == 0

        def stored():
            newest = max(self.stack.user_home.glob(".codex/sessions/*/*/*/*.jsonl"), key=lambda p: p.stat().st_mtime)
            return newest.read_text().rfind('"task_complete"') > newest.read_text().rfind('"task_started"')

        wait_for(stored, "its turn to be stored")
        wait_for(has_left, "its terminal to end")

    def truss(self, tool, **args):
        return [Step(tools=[ToolCall(tool, args, namespace="mcp__truss")])]

    def shell(self, command):
        more = {"sandbox_permissions": "require_escalated", "justification": "The test needs it."}
        return calling("exec_command", cmd=command, yield_time_ms=30_000, **more)

    def edit(self, path, old, new):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
        return calling("exec_command", cmd=f"apply_patch <<'EOF'\n{patch}\nEOF")

    def plan(self, task):
        return calling("update_plan", plan=[{"step": task, "status": "pending"}])
