import json
import os
import subprocess

import pytest
from tables import ROOT

from spanmill.udfs.placement import MISSING, gpu_of_address, take_slot


@pytest.mark.parametrize(
    ("address", "visible", "index"),
    [
        ("2", None, 2),
        ("3", "2,3", 1),
        ("0", "2, 3", 0),
        ("1", "1,0", 0),
        ("GPU-b", "GPU-a,GPU-b", 1),
        ("5", "2,3", MISSING),
        ("0", "", MISSING),
    ],
)
def test_an_address_becomes_torchs_index(address, visible, index):
    assert gpu_of_address(address, visible) == index


def test_local_workers_spread_over_the_gpus(tmp_path):
    slots = [take_slot(2, tmp_path) for _ in range(3)]
    assert [gpu for gpu, _ in slots] == [0, 1, 0]
    slots[1][1].release()
    assert take_slot(2, tmp_path)[0] == 1


@pytest.mark.parametrize(("visible", "addresses"), [("2, 3", ["2", "3"]), ("", [])])
def test_the_discovery_script_lists_visible_gpus(visible, addresses):
    output = subprocess.check_output(
        [ROOT / "configs/find-gpus.sh"], env=os.environ | {"CUDA_VISIBLE_DEVICES": visible}
    )
    assert json.loads(output) == {"name": "gpu", "addresses": addresses}
