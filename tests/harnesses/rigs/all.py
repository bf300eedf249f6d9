"""Every built-in harness's rig, and its manifest entry."""

from pathlib import Path

from tests.harnesses.rigs.acp import CodexRig, DshRig, GeminiRig, HermesRig, OpencodeRig
from tests.harnesses.rigs.claude import ClaudeRig
from tests.harnesses.rigs.mm import MmRig
from tests.harnesses.rigs.pi import PiRig
from truss_agent import harnesses
from truss_api.manifest import MANIFEST_NAME, load_manifest

RIGS = {rig.name: rig for rig in (MmRig, PiRig, ClaudeRig, HermesRig, DshRig, OpencodeRig, GeminiRig, CodexRig)}
ENTRIES = {
    entry.name: entry
    for path in Path(harnesses.__file__).parent.glob(f"*/{MANIFEST_NAME}")
    for entry in load_manifest(path).harness
}
