import shlex

from tests.harnesses.rigs.rig import Rig, calling


class MmRig(Rig):
    name = "mm"
    tool_prefix = "truss__"
    other_model = ("scripted-2", "scripted-2")
    slash_command = ("/compact", "into a summary")

    def install(self):
        """It comes with Truss."""

    def configure(self):
        self.stack.env.update(AGENT_PROVIDER="llamacpp", AGENT_BASE_URL=self.model.url, MM_TEST_KEY="dummy")

    def shell(self, command):
        return calling("bash", command=command)

    def edit(self, path, old, new):
        return calling("edit_file", path=str(path), old_text=old, new_text=new)

    def with_prompt(self, native_command, prompt):
        return f"echo {shlex.quote(prompt)} | ({native_command})"
