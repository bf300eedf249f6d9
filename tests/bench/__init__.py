"""Speed and memory, beside their targets: `python -m tests.bench [NAME…]`.

Each module here is a bench, unless its name begins with `_` or `test_`. The first line of its docstring is its title.
Its `run(stack)` is given a scratch Stack with nothing started, and yields Figures.
"""
