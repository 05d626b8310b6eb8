import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch
import yaml

from tests.support import flip_byte

pytestmark = pytest.mark.usefixtures("thin")

TRAIN = "train --backbone lenet --source day --steps 4 --batch-size 8"


def test_stages_chain_through_their_stdout(sdg, images):
    data = sdg("prepare-data shapes --size 24 --from", images).folder
    search = sdg("nas-search --backbone lenet --source day --steps 3 --batch-size 4").folder
    run = sdg(TRAIN, "--method stydesty --set head_steps=1").folder
    scores = sdg("evaluate", run).folder
    assert "| day    | night" in sdg("report").out
    assert sdg("status").out.count("finished") == 4
    lineage = yaml.safe_load(sdg("inspect", scores).out)["lineage"]["run"]
    assert (lineage["folder"], lineage["search"]["folder"], lineage["dataset"]) == (str(run), str(search), str(data))
    assert "head.classifier.weight: F32 [3, 128]" in sdg("inspect", run.name.split("-")[-1]).out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("prepare-data mine --from nowhere", "nowhere does not exist"),
        (f"prepare-data mine --from {'x' * 300}", "File name too long"),
        ("prepare-data mine", "--from PATH"),
        ("train --source dya", "Did you mean 'day'?"),
        ("train --method erm", "--source"),
        ("train --source day --dataset pacs", "sdg prepare-data pacs"),
        ("train --source day --method stydesy", "Did you mean 'stydesty'?"),
        ("train --source day --backbone lenett", "Did you mean 'lenet'?"),
        (f"{TRAIN} --set weight_decy=1", "Did you mean 'weight_decay'?"),
        (f"{TRAIN} --set lr=fast", "'lr' cannot be 'fast'"),
        (f"{TRAIN} --set lr=nan", "'lr' cannot be 'nan'"),
        (f"{TRAIN} --set steps=5", "'steps' is given twice"),
        (f"{TRAIN} --set lr", "name=value"),
        (f"{TRAIN} --config absent.yaml", "absent.yaml"),
        (f"{TRAIN} --cut layer2", "Unknown lenet cut"),
        (f"{TRAIN} --device cuda:{torch.cuda.device_count()}", "--device cpu"),
        ("train --source day --method stydesty --cut layer4", "global average pooling"),
        ("nas-search --source day --config domainbed", "selection=last"),
        (f"{TRAIN} --method stydesty --cut pool1 --set local_kernels= --set global_kernels=", "needs a block"),
        ("evaluate nothing", "no artifact 'nothing'"),
        ("report", "sdg evaluate"),
        ("sweep pacs-al", "Did you mean 'pacs-all'?"),
        ("list method", "Did you mean 'methods'?"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_leaves_nothing(sdg, workspace, shapes, command, message):
    result = sdg(command)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert list(workspace.folders()) == [shapes.folder]


@pytest.mark.parametrize(
    ("what", "name"),
    [
        ("methods", "stydesty"),
        ("backbones", "layer2"),
        ("datasets", "shapes"),
        ("presets", "pacs-all"),
        ("settings stydesty", "head_steps"),
    ],
)
def test_lists(sdg, shapes, what, name):
    assert name in sdg("list", what).out


def test_damage_is_found_before_it_is_used(sdg, shapes):
    run = sdg(TRAIN).folder
    flip_byte(run / "model.safetensors")
    flip_byte(shapes.folder / "domain0-0000.safetensors")
    for result, name in [
        (sdg("evaluate", run), "model.safetensors"),
        (sdg("inspect", run), "model.safetensors"),
        (sdg(TRAIN), "model.safetensors"),
        (sdg(TRAIN, "--seed 1"), "domain0-0000.safetensors"),
    ]:
        assert result.status == 2
        assert f"{name} is damaged" in result.err


def test_looking_at_results_does_not_import_torch(sdg, shapes):
    scores = sdg("evaluate", sdg(TRAIN).folder).folder
    script = f"""
import contextlib, sys
from sdg.cli import main
for command in (["--help"], ["status"], ["inspect", {str(scores)!r}], ["report"]):
    with contextlib.suppress(SystemExit):
        main(command)
print("torch" in sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "Avg. of 2" in output
    assert output.endswith("False\n")


@pytest.mark.skipif(not find_spec("triton"), reason="needs a build of torch for CUDA")
def test_a_command_that_has_loaded_triton_exits_silently():
    """An export loads it, and so does importing torchvision or timm."""
    script = "import triton; from sdg.cli import main; main(['--help'])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr == ""
