"""What can be known of the macOS sandbox on any system: what its rules say, and that nono takes and applies them."""

import os
import re
from pathlib import Path

import nono_py
import pytest
from hypothesis import given
from hypothesis import strategies as st

from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import Untracked
from truss_agent.machine.sandbox import seatbelt
from truss_agent.machine.sandbox.mechanism import Enclosure
from truss_agent.machine.sandbox.network.gateway import Gateway
from truss_agent.machine.sandbox.policy import Access, Policy
from truss_agent.machine.sandbox.sandbox import Sandbox
from truss_agent.machine.sandbox.seatbelt_rules import Mac, rules_for
from truss_agent.machine.sandbox.shared_loopback import SharedLoopback
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES

HOME = Path("/Users/a")
TRUSS = HOME / "Library/Application Support/truss"
TEMPORARY = TRUSS / "node/tmp/chat"
MAC = Mac(HOME / "Library/Keychains", (Path("/private/tmp"), Path("/private/var/folders/a/T")))
SECRETS = Policy(hidden=frozenset([TRUSS, MAC.keychains]))
PATH_RULE = re.compile(r'\((allow|deny) ([\w*\- ]+) \((subpath|literal) "((?:[^"\\]|\\.)*)"\)\)')
# Each would end a string, a rule or the profile, if it were not quoted.
NAMES = st.sampled_from(["a", "b", 'c") (allow default) ("', "d\\", "#| ;é{}"])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map(lambda names: HOME.joinpath(*names))
SETS = st.frozensets(PATHS, max_size=4)


def allows(rules, operation, path):
    """By Seatbelt's order, after nono's rule that all may be read."""
    for name in (operation, re.sub(r"^(file-(read|write))-.*", r"\1*", operation)):
        for found in filter(None, map(PATH_RULE.fullmatch, reversed(rules))):
            named = Path(re.sub(r"\\(.)", r"\1", found[4]))
            if name in found[2].split() and (path == named or (found[3] == "subpath" and named in path.parents)):
                return found[1] == "allow"
    return operation.startswith("file-read")


def access(rules, path):
    can = allows(rules, "file-read-data", path), allows(rules, "file-write-data", path)
    return {(False, False): Access.HIDDEN, (True, False): Access.READ, (True, True): Access.WRITE}[can]


def lasting(policy=SECRETS, **more):
    return rules_for(Enclosure(policy, TEMPORARY, **more), MAC)


@given(st.builds(Policy, SETS, SETS, SETS, SETS, SETS), PATHS)
def test_the_rules_say_what_the_policy_says_and_nono_takes_them(policy, other):
    rules = lasting(policy)
    for path in {other, *policy.hidden, *policy.readable, *policy.writable, *policy.frozen, *policy.sockets}:
        assert access(rules, path) is policy.access(path)
        assert access(rules, path / "inside") is policy.access(path / "inside")
        assert allows(rules, "network-outbound", path) == (not policy.sockets.isdisjoint((path, *path.parents)))
    capabilities = nono_py.CapabilitySet()
    for rule in rules:
        capabilities.platform_rule(rule)


def test_tmp_is_shared_but_for_what_is_guarded_there():
    checkout, agent = Path("/private/tmp/checkout"), Path("/private/tmp/com.apple.launchd.a/Listeners")
    rules = lasting(SECRETS | Policy(readable=frozenset([checkout])))
    assert access(rules, Path("/private/tmp/script")) is access(rules, TEMPORARY / "a") is Access.WRITE
    assert access(rules, checkout / "a") is access(rules, MAC.temporaries[1] / "xcrun_db") is Access.READ
    assert allows(rules, "network-outbound", TEMPORARY / "own") and not allows(rules, "network-outbound", agent)
    assert access(rules, TRUSS / "operator.token") is Access.HIDDEN and allows(rules, "file-read-metadata", TRUSS)


def test_a_guarded_file_cannot_be_freed_by_renaming_its_folder(tmp_path):
    (tmp_path / ".git/hooks").mkdir(parents=True)
    rules = lasting(Policy(writable=frozenset([tmp_path]), frozen=frozenset([tmp_path / ".git/hooks"])))
    assert not any(allows(rules, "file-write-unlink", tmp_path / name) for name in (".git", ".git/hooks"))
    assert allows(rules, "file-write-unlink", tmp_path / ".git/index.lock")


def test_the_keychain_answers_only_where_its_file_is_opened():
    asking = '(allow mach-lookup (global-name "com.apple.SecurityServer"))'
    assert asking not in lasting()
    assert asking in lasting(SECRETS | Policy(writable=frozenset([MAC.keychains])))


async def test_under_network_only_the_proxy_and_admitted_ports_can_be_reached():
    loopback = SharedLoopback()
    gateway = Gateway(loopback, {}, None)
    await gateway.open()
    gateway.admit("http://127.0.0.1:8080/v1", "https://model.example.test")
    rules = lasting(loopback=loopback)
    await gateway.close()
    ports = {"8080", gateway.variables["https_proxy"].rpartition(":")[2]}
    assert {rule for rule in rules if "(remote" in rule} == {
        f'(allow network-outbound (remote tcp "localhost:{port}"))' for port in ports
    }
    assert '(allow network-outbound (remote ip "*:*"))' in lasting()


def test_a_brief_command_gets_no_network_and_no_tmp():
    rules = rules_for(Enclosure(SECRETS, None), MAC)
    assert not [rule for rule in rules if "network" in rule or "system-socket" in rule]
    assert access(rules, Path("/private/tmp/a")) is Access.READ


@pytest.mark.parametrize("name", ["a\nb", os.fsdecode(b"\xff")])
def test_a_path_that_no_rule_can_name_is_refused(name):
    with pytest.raises(OSError, match="cannot name"):
        lasting(Policy(hidden=frozenset([HOME / name])))


async def run_confined(folder, script):
    mechanism = seatbelt.Seatbelt(seatbelt.find_library(), MAC, folder)
    sandbox = Sandbox(SANDBOX_LEVEL_FILES, Enclosure(Policy(), None), mechanism)
    env = {"WORD": "kept", "PYTHONHOME": "/nowhere"}
    return await Child(Untracked(sandbox)).run(["/bin/sh", "-c", script], env, folder, seconds=60)


async def test_the_command_starts_with_its_variables_once_nono_has_confined_it(tmp_path):
    """On Linux nono applies Landlock instead, without the added rules."""
    done = await run_confined(tmp_path, 'echo "$WORD $PYTHONHOME"; : >made')
    assert done.stdout == b"kept /nowhere\n", done.stderr
    assert done.status and not list(tmp_path.iterdir())


async def test_the_command_does_not_start_if_a_rule_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(seatbelt, "rules_for", lambda *_: ["(allow"])
    done = await run_confined(tmp_path, "echo started")
    assert (done.status, done.stdout) == (1, b"") and "Cannot start /bin/sh in its sandbox" in done.stderr
