"""The step into a macOS sandbox. It is a script, which starts for every process, so it imports little."""

import _signal  # type: ignore[import-not-found]
import marshal
import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec

_NATIVE_MODULE = "nono_py._nono_py"


def _enter(orders: int) -> None:
    """The command's variables come with the orders, so that none acts on this interpreter."""
    with os.fdopen(orders, "rb") as file:
        program, argv, env, library, rules = marshal.load(file)
    # The rest of its package is slow to import.
    loader = ExtensionFileLoader(_NATIVE_MODULE, library)
    nono = loader.create_module(ModuleSpec(_NATIVE_MODULE, loader, origin=library))
    loader.exec_module(nono)
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores them, which the command would inherit
        _signal.signal(number, _signal.SIG_DFL)
    try:
        capabilities = nono.CapabilitySet()
        capabilities.allow_path("/", nono.AccessMode.READ)
        # Otherwise it allows every Unix socket. The rules open what is needed.
        capabilities.block_network()
        for rule in rules:
            capabilities.platform_rule(rule)
        nono.apply(capabilities)
        os.execve(program, argv, env)  # noqa: TID251
    except (OSError, RuntimeError, ValueError) as error:
        sys.exit(f"Cannot start {program} in its sandbox: {error}")


if __name__ == "__main__":
    _enter(int(sys.argv[1]))
