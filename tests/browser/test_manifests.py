from tests.browser.workspace import WEB
from truss_api.manifest import MANIFEST_NAME, load_manifest


def test_every_built_in_panel_is_declared_in_a_manifest_that_loads():
    folders = [folder for folder in (WEB / "src/panels").iterdir() if folder.is_dir()]
    declared = [(folder, entry) for folder in folders for entry in load_manifest(folder / MANIFEST_NAME).panel]
    assert {folder for folder, _ in declared} == set(folders)
    assert len({entry.name for _, entry in declared}) == len(declared) > 0
    for folder, entry in declared:
        assert (folder / entry.component).is_file()
        assert not entry.setup or (folder / entry.setup).is_file()
