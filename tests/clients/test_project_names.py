from truss_api.v1.host_pb2 import Host
from truss_api.v1.project_pb2 import Project
from truss_clients.project_names import project_names


def test_only_projects_of_one_name_say_where_they_are():
    hosts = {name: Host(id=name, name=name) for name in ("desk", "rack")}
    places = [("desk", "/a/shop"), ("desk", "/b/shop"), ("rack", "/a/shop"), ("rack", "/blog")]
    projects = [
        Project(id=host + path, name=path.rpartition("/")[2], checkouts=[{"host_id": host, "path": path}])
        for host, path in places
    ]

    names = project_names(projects, hosts)

    assert list(names.values()) == ["shop (desk:/a/shop)", "shop (desk:/b/shop)", "shop (rack)", "blog"]
