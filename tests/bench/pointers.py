"""Finding where to look in a diff of 2,000 files, a quarter of them tests."""

from tests.bench._figures import Figure, milliseconds
from tests.support.cards import new_project

FILES = 2000
TEST = "def test_{n}_{k}(shop):\n    cart = shop([{k}, {n}])\n    assert cart.total() == {total}\n    assert cart\n\n\n"


def files(total):
    tests = {
        f"tests/test_{n}.py": "".join(TEST.format(n=n, k=k, total=total) for k in range(40)) for n in range(FILES // 4)
    }
    return tests | {f"src/part_{n}.py": f"PRICE = {total}\n" + "x = 1\n" * 600 for n in range(FILES - len(tests))}


def run(stack):
    project = new_project(stack.project, files(1))
    project.git("switch", "-c", "work")
    project.commit(files(2) | {"tests/test_0.py": ""})
    api = stack.start().api
    compared = {"root": project.root, "branch": "work", "target": "main"}
    yield Figure("the list of files alone", milliseconds(lambda: api.CompareBranch(**compared)), "ms")
    for name, target in (("with pointers and folds", 5000), ("and again", 1000)):
        yield Figure(name, milliseconds(lambda: api.CompareBranch(**compared, examine=True)), "ms", under=target)
    assert api.CompareBranch(**compared, examine=True).pointer_count == 1
