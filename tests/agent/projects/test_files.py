import os
from pathlib import Path

import pytest

from tests.support.waiting import wait_for
from truss_api import limits

BOM = b"\xef\xbb\xbf"


def read(api, project, path, **fields):
    pieces = list(api.ReadFile(root=project.root, path=path, **fields))
    return pieces[0].facts, b"".join(piece.data for piece in pieces)


def save(api, project, path, text):
    return api.WriteFile(root=project.root, path=path, text=text, base_digest=read(api, project, path)[0].digest)


def test_no_path_leads_out_of_the_project(api, project, refusal):
    outside = project.path.with_name("project-outside")
    outside.mkdir()
    (outside / "secret").write_text("secret")
    project.write({"own": "", "door": outside, "leak": outside / "secret", "dangling": outside / "new"})
    project.write({"loop": Path("loop"), "sly": Path("loop/../door/secret")})
    root = project.root
    for path in ("../project-outside/secret", str(outside / "secret"), "door/secret", "leak", "dangling", "sly"):
        assert refusal(api.ReadFile, root=root, path=path).startswith("OUTSIDE_PROJECT"), path
        assert refusal(api.WriteFile, root=root, path=path, text="x").startswith("OUTSIDE_PROJECT"), path
    for path in ("door/secret", "door/new/deeper", "dangling/below", "a/../../x"):
        assert refusal(api.CreateFile, root=root, path=path).startswith("OUTSIDE_PROJECT")
        assert refusal(api.TrashFile, root=root, path=path).startswith("OUTSIDE_PROJECT")
        assert refusal(api.MoveFile, root=root, path="own", new_path=path).startswith("OUTSIDE_PROJECT")
        assert refusal(api.MoveFile, root=root, path=path, new_path="taken").startswith("OUTSIDE_PROJECT")
    assert refusal(api.ListFiles, root=root, path="door").startswith("OUTSIDE_PROJECT")
    assert refusal(api.CreateFile, root=root, path="dangling").startswith("FILE_EXISTS")
    assert refusal(api.TrashFile, root=root, path="").startswith("INVALID")
    assert refusal(api.ReadFile, root=root, path="a\0b").startswith("INVALID")
    assert "symbolic links" in refusal(api.ReadFile, root=root, path="loop")
    assert not api.SearchFiles(root=root, query="secret").matches
    assert not api.FindFiles(root=root, query="secret").paths
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"secret": "secret"}


def test_gits_own_folder_is_not_writable(api, project, refusal):
    project.init().write({"own": "", "side": Path(".git"), "settings": Path(".git/config")})
    root, config = project.root, (project / ".git/config").read_bytes()
    for path in (".git/config", "side/config", "settings"):
        facts, _ = read(api, project, path)
        assert "git" in facts.read_only_reason
        assert "belongs to git" in refusal(api.WriteFile, root=root, path=path, text="", base_digest=facts.digest)
    for path in (".git", ".GIT/hooks/pre-commit", "side/hooks/pre-commit", "nested/.git"):
        assert "belongs to git" in refusal(api.CreateFile, root=root, path=path)
        assert "belongs to git" in refusal(api.TrashFile, root=root, path=path)
        assert "belongs to git" in refusal(api.MoveFile, root=root, path="own", new_path=path)
    assert (project / ".git/config").read_bytes() == config


def test_a_folder_is_listed_in_pages_and_every_name_can_be_opened(api, project):
    odd = [":(top)colon", "-dash", "line\nfeed", "*", os.fsdecode(b"caf\xe9"), "caf\uefe9", "日本"]
    project.init().write({".gitignore": "*.log\nbuild/\n", "build/out": "", "Src/a": "", "z.log": "12345"})
    project.write({"inside": Path("Src"), "outside": Path("..")} | {name: os.fsencode(name) for name in odd})
    first = api.ListFiles(root=project.root, page_size=3)
    assert [(e.name, e.folder, e.ignored, e.link_target) for e in first.entries] == [
        ("build", True, True, ""),
        ("inside", True, False, "Src"),
        ("Src", True, False, ""),
    ]
    rest = {entry.name: entry for entry in api.ListFiles(root=project.root, page_token=first.next_page_token).entries}
    assert (rest["z.log"].ignored, rest["z.log"].size, rest["outside"].folder) == (True, 5, False)
    others = rest.keys() - {".gitignore", "z.log", "outside"}
    assert {read(api, project, rest[name].path)[1] for name in others} == set(map(os.fsencode, odd))
    assert [entry.path for entry in api.ListFiles(root=project.root, path="inside").entries] == ["inside/a"]


def test_reading(api, project, refusal):
    data = os.urandom(6 * limits.MIB)
    project.write({"large.png": data, "latin": b"caf\xe9", "huge": "", "folder/a": ""})
    os.truncate(project / "huge", limits.READABLE_FILE + 1)
    os.mkfifo(project / "pipe")
    facts, received = read(api, project, "large.png")
    assert (received == data, facts.media_type, facts.text) == (True, "image/png", False)
    assert read(api, project, "large.png", known_digest=facts.digest) == (facts, b"")
    assert "UTF-8" in read(api, project, "latin")[0].read_only_reason
    for path, cause in {"huge": "TOO_LARGE", "pipe": "a pipe", "folder": "a folder", "gone": "NOT_FOUND"}.items():
        assert cause in refusal(api.ReadFile, root=project.root, path=path)
    assert "a pipe" in refusal(api.WriteFile, root=project.root, path="pipe", text="x")
    assert "a pipe" in refusal(api.ReadFile, root="/dev", path="null")
    assert not api.SearchFiles(root=project.root, query="not in any file").matches


@pytest.mark.parametrize(
    ("old", "text", "new"),
    [
        (BOM + b"a\r\nb\r\n", "a\nnew\nb\n", BOM + b"a\r\nnew\r\nb\r\n"),
        (BOM + b"a", "\ufeffa\r\nb", BOM + b"a\nb"),
        (b"a\r\nb\nc\r\nd\re", "new\na\nb\nd\ne\n", b"new\r\na\r\nb\nd\re\r\n"),
        (b"a\rb\nc\n", "a\n\nc\n", b"a\r\r\nc\n"),
        ("a\u2028b\x0c\n".encode(), "a\u2028b\x0c\r\nc", "a\u2028b\x0c\nc".encode()),
    ],
)
def test_saving_keeps_the_files_style(api, project, old, text, new):
    project.write({"real": old, "link": Path("real")})
    (project / "real").chmod(0o750)
    facts = save(api, project, "link", text).facts
    assert project.contents() == {"real": (0o750, new), "link": Path("real")}
    assert facts == read(api, project, "real")[0]


def test_saving_never_overwrites_what_it_has_not_seen(api, project, refusal):
    file = {"root": project.root, "path": "new/notes"}
    digest = api.WriteFile(**file, text="one\n").facts.digest
    project.write({"new/notes": "the agent's\n"})
    message = refusal(api.WriteFile, **file, text="mine\n", base_digest=digest)
    assert message.startswith("FILE_CHANGED") and "-the agent's\n+mine" in message
    assert refusal(api.WriteFile, **file, text="mine\n").startswith("FILE_CHANGED")
    digest = read(api, project, "new/notes")[0].digest
    too_much = "x" * (limits.EDITABLE_FILE + 1)
    assert refusal(api.WriteFile, **file, text=too_much, base_digest=digest).startswith("TOO_LARGE")
    (project / "new/notes").chmod(0o444)
    assert "read-only" in refusal(api.WriteFile, **file, text="mine\n", base_digest=digest)
    assert project.contents() == {"new/notes": (0o444, b"the agent's\n")}
    (project / "new/notes").unlink()
    assert "deleted" in refusal(api.WriteFile, **file, text="mine\n", base_digest=digest)


def test_creating_moving_and_trashing(stack, api, project, refusal):
    root, data = project.root, stack.user_home / ".local"
    project.write({"keep": "kept", "Keep": "other", "link": Path("keep"), "dangling": Path("gone")})
    api.CreateFile(root=root, path="a/b", folder=True)
    api.CreateFile(root=root, path="a/c/d")
    api.MoveFile(root=root, path="a", new_path="x/y")
    assert (project / "x/y/b").is_dir() and (project / "x/y/c/d").is_file()
    assert refusal(api.CreateFile, root=root, path="keep").startswith("FILE_EXISTS")
    for taken in ("Keep", "dangling", "x/y/b"):
        assert refusal(api.MoveFile, root=root, path="keep", new_path=taken).startswith("FILE_EXISTS")
    assert "into itself" in refusal(api.MoveFile, root=root, path="x", new_path="x/z")

    data.write_text("A file, so that there can be no trash below it.")
    before = project.contents()
    for path in ("keep", "link"):
        assert "Cannot trash" in refusal(api.TrashFile, root=root, path=path)
    assert project.contents() == before
    data.unlink()
    for path in ("link", "dangling", "x", "Keep"):
        api.TrashFile(root=root, path=path)
    assert os.listdir(root) == ["keep"]  # noqa: PTH208
    trash = data / "share/Trash/files"
    assert (trash / "Keep").read_text() == "other" and (trash / "x/y/c/d").exists()
    assert sorted(path.name for path in trash.glob("*/*") if path.is_symlink()) == ["dangling", "link"]


@pytest.mark.parametrize("in_git", [True, False])
def test_finding_and_searching(api, project, refusal, in_git):
    root = project.root
    project.write({".gitignore": "node_modules/\n", "node_modules/main.js": "needle", "image": b"\0needle"})
    project.write({"src/deep/main.py": "x\r\nNeedle (a)\r\n", "src/domain.py": "É", "mountain.txt": "", "gone": ""})
    project.write({"odd\nname": "y" * 5000 + "needle" + "y" * 5000})
    if in_git:
        project.init().commit({})
    (project / "gone").unlink()

    def find(query, **fields):
        return list(api.FindFiles(**{"root": root, "query": query, **fields}).paths)

    def search(query, **fields):
        return [(m.path, m.line, m.text) for m in api.SearchFiles(root=root, query=query, **fields).matches]

    assert find("MAIN") == ["src/deep/main.py", "src/domain.py", "mountain.txt"]
    assert find("deep") == ["src/deep/", "src/deep/main.py"]
    assert find("gone") == find("[^\\") == []
    assert find("", page_size=2) == [".gitignore", "image"]
    assert find("main.py", root=f"{root}/src") == ["deep/main.py", "domain.py"]
    project.write({"fresh": ""})
    wait_for(lambda: find("fresh"), "a new file to be found")

    (path, _, text), other = search("needle")
    assert (path, "needle" in text, len(text)) == ("odd\nname", True, 400)
    assert [other] == search("e (a)") == search("Needle", match_case=True) == search(r"^ne+dle \(", regex=True)
    assert other == ("src/deep/main.py", 2, "Needle (a)")
    assert search("é") == [("src/domain.py", 1, "É")]
    token = api.SearchFiles(root=root, query="needle", page_size=1).next_page_token
    assert search("needle", page_token=token) == [other]
    assert "Unmatched" in refusal(api.SearchFiles, root=root, query="(", regex=True)


@pytest.mark.parametrize(
    ("encoding", "mark"), [("iso-8859-1", ""), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("utf-16-le", "")]
)
def test_a_file_is_read_and_saved_in_the_chosen_encoding(api, project, encoding, mark):
    project.write({"a": f"{mark}café\r\n".encode(encoding)})
    assert not read(api, project, "a")[0].text
    facts, data = read(api, project, "a", encoding=encoding)
    assert (facts.text, facts.read_only_reason, data.decode("utf-8-sig")) == (True, "", "café\r\n")
    api.WriteFile(root=project.root, path="a", text="café\nthé\n", base_digest=facts.digest, encoding=encoding)
    assert (project / "a").read_bytes() == f"{mark}café\r\nthé\r\n".encode(encoding)


def test_an_encoding_that_does_not_fit_changes_nothing(api, project, refusal):
    project.write({"latin": b"caf\xe9\n", "wide": "\ufeffa".encode("utf-16-le"), "twin": b"\x87\x90"})
    file = {"root": project.root, "path": "latin", "base_digest": read(api, project, "latin")[0].digest}
    assert "“€”, which is on line 2" in refusal(api.WriteFile, **file, text="café\n3 €\n", encoding="latin-1")
    for name in ("nonsense", "hex", "a\0"):
        assert refusal(api.WriteFile, **file, text="x", encoding=name).startswith("INVALID")
    assert (project / "latin").read_bytes() == b"caf\xe9\n"
    assert not read(api, project, "wide", encoding="utf-16-be")[0].text
    assert "did not touch" in read(api, project, "twin", encoding="cp932")[0].read_only_reason


def test_a_name_is_found_whatever_its_accents(api, project):
    project.write({"résumé.txt": "", "old/re\u0301sume\u0301.md": "", "other": ""})
    for query in ("resu", "RÉSU", "re\u0301su"):
        assert api.FindFiles(root=project.root, query=query).paths == ["résumé.txt", "old/re\u0301sume\u0301.md"]
