"""Skills and memory files, checked against what the real harnesses send to the model."""

import json
from pathlib import Path

import pytest

from tests.harnesses.chat import Chat
from tests.harnesses.rigs.all import RIGS
from tests.support.checkout import Checkout
from tests.support.refusal import refused
from truss_api.errors import Reason
from truss_api.v1.skill_pb2 import SKILL_STATE_DISABLED, SKILL_STATE_ENABLED, SKILL_STATE_TRASHED

SKILL = "---\nname: deploy\ndescription: How we ship\n---\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["pi", *(pytest.param(name, marks=pytest.mark.slow) for name in ("mm", "claude", "hermes", "dsh"))]
)
def test_what_is_listed_is_what_the_harness_loads(bare_stack, model, name):
    rig = RIGS[name](bare_stack, model)
    api, folder = bare_stack.start().api, Checkout(bare_stack.project).init({"a": ""}).root
    where = {"folder": folder, "harness": name, "project": name == "mm"}
    api.CreateSkill(**where, name="kept-skill", description="Use it: often")
    off = api.CreateSkill(**where, name="disabled-skill", description="Never").skill
    api.MoveSkill(folder=folder, path=off.path, state=SKILL_STATE_DISABLED)
    files = [file for file in api.ListMemoryFiles(folder=folder).files if file.harness == name]
    assert files
    for number, file in enumerate(files):
        assert not file.HasField("size")
        for state in (SKILL_STATE_DISABLED, SKILL_STATE_TRASHED):
            api.WriteFile(root=file.file.root, path=file.file.path, text="This was set aside.\n")
            api.MoveMemoryFile(folder=folder, path=file.path, state=state)
        api.WriteFile(root=file.file.root, path=file.file.path, text=f"Instruction number {number} holds.\n")

    Chat(rig).run(model.script("hello"))
    sent = json.dumps(next(call.body for call in model.calls if call.script))
    assert [file.path for number, file in enumerate(files) if f"Instruction number {number} " not in sent] == []
    assert ("kept-skill" in sent, "disabled-skill" in sent, "was set aside" in sent) == (True, False, False)
    assert all(file.size for file in api.ListMemoryFiles(folder=folder).files if file.harness == name)


@pytest.fixture
def claude(bare_stack, model):
    RIGS["claude"](bare_stack, model)
    bare_stack.start()
    return Checkout(bare_stack.user_home / ".claude/skills")


def test_a_malformed_skill_is_listed_with_its_fault(bare_stack, claude):
    claude.write(
        {
            "windows/SKILL.md": "\ufeff" + SKILL.replace("\n", "\r\n"),
            "tools/nested/SKILL.md": SKILL,
            "bare/SKILL.md": "# No front matter",
            "broken/SKILL.md": "---\ndescription: [\n---\n",
            "latin/SKILL.md": b"---\ndescription: caf\xe9\n---\n",
            "lower/skill.md": SKILL,
            "empty/notes.txt": "",
            "dangling": Path("../nowhere"),
        }
    )
    faults = {Path(skill.path).name: skill.problem for skill in bare_stack.api.ListSkills().skills}
    assert (faults.pop("windows"), faults.pop("nested")) == ("", "")
    causes = {
        "bare": "front matter",
        "broken": "not YAML",
        "latin": "UTF-8",
        "lower": "skill.md",
        "empty": "no SKILL.md",
    }
    assert {name: cause in faults[name] for name, cause in (causes | {"dangling": "nowhere"}).items()} == dict.fromkeys(
        faults, True
    )


def test_trash_restore_and_copy_lose_and_replace_nothing(bare_stack, claude):
    api, folder = bare_stack.api, str(bare_stack.project)
    claude.write({"deploy/SKILL.md": SKILL, "deploy/run.sh": "echo"})
    before = claude.contents()
    path = str(claude / "deploy")

    copy = api.CopySkill(folder=folder, path=path, harness="mm", project=True).skill
    assert (Path(copy.path) / "run.sh").read_text() == "echo"
    with refused(Reason.FILE_EXISTS):
        api.CopySkill(folder=folder, path=path, harness="mm", project=True)
    trashed = api.MoveSkill(path=path, state=SKILL_STATE_TRASHED).skill
    assert claude.contents() == {}
    again = api.CreateSkill(harness="claude", name="deploy", description="Another").skill
    with refused(Reason.FILE_EXISTS):
        api.MoveSkill(path=trashed.path, state=SKILL_STATE_ENABLED)
    api.MoveSkill(path=again.path, state=SKILL_STATE_TRASHED)
    api.MoveSkill(path=trashed.path, state=SKILL_STATE_ENABLED)
    assert claude.contents() == before

    with refused(Reason.NOT_FOUND):
        api.MoveSkill(path=folder, state=SKILL_STATE_TRASHED)
    with refused(Reason.INVALID):
        api.CreateSkill(harness="claude", name="../escape", description="x")


def test_a_memory_file_is_set_aside_and_never_replaces_another(bare_stack, claude):
    api, home = bare_stack.api, Checkout(claude.path.parent)
    home.write({"rules/[a]/style.md": "first", "rules/notes.txt.disabled": ""})
    path = str(home / "rules/[a]/style.md")

    def listed(**fields):
        return {file.state: file.enabled_path for file in api.ListMemoryFiles(**fields).files if file.size}

    off = api.MoveMemoryFile(path=path, state=SKILL_STATE_DISABLED).file
    assert (listed(), listed(all_states=True)) == ({}, {SKILL_STATE_DISABLED: path})
    home.write({"rules/[a]/style.md": "second"})
    with refused(Reason.FILE_EXISTS):
        api.MoveMemoryFile(path=off.path, state=SKILL_STATE_ENABLED)
    with refused(Reason.NOT_FOUND):
        api.MoveMemoryFile(path=str(home / "rules/notes.txt.disabled"), state=SKILL_STATE_ENABLED)
    api.MoveMemoryFile(path=path, state=SKILL_STATE_TRASHED)
    api.MoveMemoryFile(path=off.path, state=SKILL_STATE_ENABLED)
    assert listed(all_states=True) == {SKILL_STATE_ENABLED: path, SKILL_STATE_TRASHED: path}
    assert Path(path).read_text() == "first"


def test_what_a_link_leads_to_is_shared_and_the_link_is_not(bare_stack, model):
    for name in ("claude", "pi"):
        RIGS[name](bare_stack, model)
    api, project = bare_stack.start().api, Checkout(bare_stack.project)
    project.write({".agents/skills/a/SKILL.md": SKILL, ".claude/skills/a": Path("../../.agents/skills/a")})
    project.write({"AGENTS.md": "Rules", "CLAUDE.md": Path("AGENTS.md")})
    skills = api.ListSkills(folder=project.root).skills
    assert {skill.harness: skill.shared_with for skill in skills} == {"claude": [], "pi": ["claude"]}
    moved = bare_stack.trussctl("memory", "set", str(project / "AGENTS.md"), "disabled", "-C", project.root)
    assert "claude, mm, pi" in moved.stderr and moved.stdout == f"{project.root}/AGENTS.md.disabled\n"
    assert "AGENTS.md.disabled" in bare_stack.trussctl("memory", "--all", "-q", "-C", project.root).stdout
