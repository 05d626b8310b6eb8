import shutil

import pytest

from tests.records import record


@pytest.mark.parametrize("moved", ["train", "train/pacs"])
def test_a_linked_folder_is_part_of_the_root_and_no_run_is_listed_twice(sdg, workspace, tmp_path, moved):
    run, root = record(workspace, 50), workspace.root
    (root / moved).symlink_to(shutil.move(root / moved, tmp_path / "disk"))
    (root / "best").symlink_to(run.folder)
    (run.folder.parent / "latest").symlink_to(run.folder.name)
    (run.folder.parent / "loop").symlink_to(root)
    (run.folder.parent / "up").symlink_to(tmp_path)
    [evaluation] = workspace.folders("evaluate")
    assert [line.split()[-1] for line in sdg("status").out.splitlines()[1:]] == [str(evaluation), str(run.folder)]
    assert workspace.open(run.id).folder == run.folder
