"""A project in which the real mm does the work of chats and cards."""

import itertools

from tests.support.cards import Card, new_project
from tests.support.scripted_model import Step
from tests.support.worktrees import WorktreeChat
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL

_NUMBERS = itertools.count()


class Shop:
    """Its check fails if a file in `src` has a word of `banned.txt`, and waits for as long as `hold` exists."""

    def __init__(self, mm, folder):
        self.mm, self.stack, self.api = mm, mm.stack, mm.stack.api
        self.hold = folder / "hold"
        settings = f'checks = ["while [ -e {self.hold} ]; do sleep 0.1; done; ! grep -r -f banned.txt src"]\n'
        files = {"truss.toml": settings, "banned.txt": "broken\n", "src/cart.py": "total = 1\n"}
        self.project = new_project(folder / "shop", files)
        # By worktree, the script that its prompts select. A reviewer is quoted those, and so takes the same.
        self._scripts = {}

    def script(self, work, *steps):
        """The model's next replies to that chat's or card's agent, or to its reviewer."""
        self.mm.model.script(self._scripts[work.id], *steps)

    def doing(self, command):
        """The name of a new script that runs the command, and a prompt that selects it."""
        name = f"work-{next(_NUMBERS)}"
        return name, self.mm.model.script(name, *self.mm.shell(command), Step("Done."))

    def run(self, chat, command):
        self._scripts[chat.id], prompt = self.doing(command)
        self.api.wait_turn(self.api.SendPrompt(session_id=chat.chat_id, text=prompt).turn)
        return chat

    def chat(self, title, command, **choice):
        session = {"harness": "mm", "approval_mode": APPROVAL_MODE_ALL}
        chat = WorktreeChat.start(self.stack, self.project, title=title, session=session, **choice)
        return self.run(chat, command)

    def ready_chat(self, title, command, **choice):
        chat = self.chat(title, command, **choice)
        chat.check()
        return chat

    def card(self, title, command, **draft):
        name, prompt = self.doing(command)
        card = Card.add(self.stack, self.project, title=title, brief={"prompt": prompt}, **draft)
        self._scripts[card.id] = name
        return card

    def ready_card(self, title, command):
        return self.card(title, command).ready(harness="mm", approval_mode=APPROVAL_MODE_ALL)

    def files(self):
        """Those that main has in `src`."""
        return self.project.git("ls-tree", "--name-only", "main:src").split()

    def close(self):
        self.hold.unlink(missing_ok=True)
        for work in self.api.ListWork().worktrees:
            if work.state in (pb.WORK_STATE_OPEN, pb.WORK_STATE_READY):
                self.api.DropWork(worktree_id=work.id, trash=True)
