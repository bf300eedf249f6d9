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

    @property
    def branches(self):
        return self.bare.git("for-each-ref", "--format=%(refname:short)").split()

    def tip_of(self, branch):
        return self.bare.git("rev-parse", branch)

    def commit_on(self, branch, files):
        """A teammate's, on a branch that the remote has."""
        self.clone.git("fetch", "--quiet")
        self.clone.git("switch", "--quiet", "--detach", f"origin/{branch}")
        commit = self.clone.commit(files, "From a teammate")
        self.clone.git("push", "--quiet", "origin", f"HEAD:{branch}")
        self.clone.git("switch", "--quiet", "main")
        return commit

    def commit(self, files, message="From elsewhere"):
        self.clone.git("pull", "--quiet", "--ff-only")
        commit = self.clone.commit(files, message)
        self.clone.git("push", "--quiet")
        return commit

    def hook(self, name, script):
        self.bare.write({f"hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.bare / "hooks" / name).chmod(0o755)
