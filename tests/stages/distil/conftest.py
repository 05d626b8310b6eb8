import shutil

import pytest

from sdg.stages.train.command import train


@pytest.fixture
def teacher(workspace, shapes, frozen):
    return train(workspace, {"method": "probe", "backbone": "thumbnail", "source": "day"})


@pytest.fixture
def camera(images, tmp_path):
    """The first half of each class of fog, under names that say nothing."""
    (folder := tmp_path / "camera").mkdir()
    for number, file in enumerate(sorted(images.glob("fog/*/[0-3].png"))):
        shutil.copy(file, folder / f"frame{number}.png")
    return folder
