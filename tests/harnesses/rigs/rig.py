"""What a test must know of one real harness to run it against the scripted model."""

import json
import shlex
from abc import ABC, abstractmethod

import pexpect

from tests.support import pinned
from tests.support.scripted_model import Step, ToolCall


def calling(tool, **args):
    return [Step(tools=[ToolCall(tool, args)])]


class Rig(ABC):
    """Make it before the stack's node starts, since it adds to the environment that the node inherits.

    rig = PiRig(bare_stack, model)
    bare_stack.start()
    prompt = model.script("touch", *rig.shell("touch a"), Step("Done."))
    """

    # In the manifest, and in the manual's table.
    name: str
    # The level of its chats, if not the default.
    sandbox = None
    # It runs under `make test-all` only.
    slow = False
    # A second model: the value that chooses it, and the name by which the provider is then asked for it.
    other_model: tuple[str, str]
    # The model to start on for a prompt with an image, if the default will not do.
    image_model = ""
    # A mode in which `edit` fares otherwise than in the default one.
    other_mode = ""
    # One of its slash commands, and words that this puts in the transcript or sends to the model.
    slash_command = ("", "")
    # Added to the command for its own terminal, this gives it a prompt.
    prompt_option = "-p"
    # Its side calls, such as for a title, follow the redirect to the tap too.
    taps_side_calls = True
    # In the background, once its first turn has ended.
    asks_for_a_title = False
    # What it puts before the names of Truss's tools.
    tool_prefix = "mcp__truss__"
    # Its model's key. A longer one is for a harness whose own files have this word.
    key = "dummy"

    def __init__(self, stack, model):
        self.stack = stack
        self.model = model
        self.install()
        self.configure()

    def install(self):
        self.link(pinned.program(self.name))
        if pinned.PINS[self.name].registry == "npm":
            self.link(pinned.node())

    def truss(self, tool, **args):
        """A model reply that calls one of Truss's own tools."""
        return calling(self.tool_prefix + tool, **args)

    @abstractmethod
    def configure(self):
        """Makes the scripted model its default, with a dummy key and no telemetry."""

    @abstractmethod
    def shell(self, command) -> list[Step]:
        """Model replies that make it ask for permission, once, and then run the command."""

    @abstractmethod
    def edit(self, path, old, new) -> list[Step]:
        """Model replies that make it replace text in the file at this absolute path, whether or not it asks first."""

    def plan(self, task) -> list[Step]:
        """Model replies that put one task on its list, if it keeps one."""
        raise NotImplementedError

    def remember(self, words) -> list[Step]:
        """Model replies that put words in the memory that its later chats are given, if it keeps one."""
        raise NotImplementedError

    def compact(self, chat):
        """Has it replace its history with a summary, by the next prompt at the latest."""
        chat.run("/compact")

    def with_prompt(self, native_command, prompt):
        return f"{native_command} {self.prompt_option} {shlex.quote(prompt)}"

    def leave_terminal(self, terminal):
        """Waits until the program that `with_prompt` began has ended."""
        terminal.expect(pexpect.EOF)

    def link(self, program):
        """Puts a program on the stack's PATH."""
        link = self.stack.bin / program.name
        link.unlink(missing_ok=True)
        link.symlink_to(program)

    def write_json(self, path, content):
        """Writes a file under the stack's HOME. JSON serves as YAML too."""
        target = self.stack.user_home / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(json.dumps(content, indent=2))
