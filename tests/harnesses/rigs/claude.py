from tests.harnesses.rigs.rig import Rig, calling
from tests.support.scripted_model import Step, ToolCall


class ClaudeRig(Rig):
    name = "claude"
    other_model = ("sonnet", "claude-sonnet-5-6")
    other_mode = "acceptEdits"
    slash_command = ("/context", "Context Usage")

    def configure(self):
        self.stack.env.update(
            ANTHROPIC_BASE_URL=self.model.url,
            ANTHROPIC_API_KEY="dummy",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_TMPDIR=str(self.stack.root),
        )
        # Otherwise it runs a command that only reads without asking.
        self.write_json(".claude/settings.json", {"permissions": {"ask": ["Bash"]}})

    def shell(self, command):
        return [Step(tools=[ToolCall("Bash", {"command": command})])]

    def edit(self, path, old, new):
        read = ToolCall("Read", {"file_path": str(path)})
        edit = ToolCall("Edit", {"file_path": str(path), "old_string": old, "new_string": new})
        return [Step(tools=[read]), Step(tools=[edit])]

    def remember(self, words):
        (chats,) = self.stack.user_home.glob(".claude/projects/*-remembering")
        return calling("Write", file_path=str(chats / "memory/MEMORY.md"), content=f"- {words}\n")

    def plan(self, task):
        return calling("TaskCreate", subject=task, description="-")
