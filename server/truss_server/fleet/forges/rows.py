from truss_api.v1.forge_pb2 import FORGE_KIND_GITEA, FORGE_KIND_GITHUB, FORGE_KIND_GITLAB, Forge
from truss_server.core.store.transaction import Reader

BUILT_IN = {
    url: Forge(url=url, kind=kind, name=name, built_in=True)
    for url, kind, name in (
        ("https://github.com", FORGE_KIND_GITHUB, "GitHub"),
        ("https://gitlab.com", FORGE_KIND_GITLAB, "GitLab"),
        ("https://codeberg.org", FORGE_KIND_GITEA, "Codeberg"),
        ("https://gitea.com", FORGE_KIND_GITEA, "Gitea"),
    )
}


async def all_forges(db: Reader) -> list[Forge]:
    """The built-in ones first."""
    rows = await db.rows("SELECT url, data FROM forges ORDER BY url")
    return list((BUILT_IN | {url: Forge.FromString(data) for url, data in rows}).values())
