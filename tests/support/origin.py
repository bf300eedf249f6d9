"""A project's remote, which somebody else pushes to."""

from tests.support.checkout import Checkout


class Origin:
    def __init__(self, project, folder):
        """Becomes the upstream of the project's `main`."""
        self.bare = Checkout(folder / "origin.git").init(None, "--bare")
        project.git("remote", "add", "origin", self.bare.root)
        project.git("push", "--quiet", "--set-upstream", "origin", "main")
        self.clone = Checkout(folder / "elsewhere")
        self.clone.git("clone", "--quiet", self.bare.root, ".")

    @property
    def tip(self):
        return self.bare.git("rev-parse", "main")

    def commit(self, files, message="From elsewhere"):
        self.clone.git("pull", "--quiet", "--ff-only")
        commit = self.clone.commit(files, message)
        self.clone.git("push", "--quiet")
        return commit

    def hook(self, name, script):
        self.bare.write({f"hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.bare / "hooks" / name).chmod(0o755)
