"""What to call projects."""

from collections.abc import Collection, Mapping

from truss_api.v1.host_pb2 import Host
from truss_api.v1.project_pb2 import Project


def project_names(projects: Collection[Project], hosts: Mapping[str, Host]) -> dict[str, str]:
    """By id. Two of one name are told apart by their hosts, or else by their folders."""

    def hosts_of(project: Project) -> str:
        return ", ".join(hosts[each.host_id].name for each in project.checkouts if each.host_id in hosts)

    def name_of(project: Project) -> str:
        namesakes = [other for other in projects if other.id != project.id and other.name == project.name]
        if not (namesakes and project.checkouts):
            return project.name
        where = hosts_of(project)
        if not where or where in map(hosts_of, namesakes):
            where = f"{where}:" * bool(where and len(hosts) > 1) + project.checkouts[0].path
        return f"{project.name} ({where})"

    return {project.id: name_of(project) for project in projects}
