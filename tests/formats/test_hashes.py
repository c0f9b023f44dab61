"""Stored files hold these hashes, which release 0.3.0 computed. None may ever change."""

from pathlib import Path

import pytest

from gpdml import load
from gpdml.data import pdf_sets
from gpdml.data.dataset import Experiment
from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.support.hashing import compute_hash, create_rng


@pytest.mark.parametrize(
    "name, expected",
    [
        ("nucleon/gpd", "c63457ffaf0fcfa5"),
        ("nucleon/moments", "b28d30131fb64543"),
        ("nucleon/ratios", "edcfece6e884fb55"),
        ("nucleon/sigma", "bd7a93b68684bf27"),
        ("quark/na7_1986", "5de256e729b11cb4"),
        ("quark/huber_2008", "9620f8af97024e4c"),
        ("gluon/hackett_2023_curve", "cfc651ca1e8b91f8"),
    ],
)
def test_dataset_hash(released_workspace, name, expected):
    assert read_dataset(Path(f"data/{name}.csv")).hash == expected


@pytest.mark.parametrize("name", ["gpd", "moments", "ratios", "sigma"])
def test_dataset_is_written_as_released(released_workspace, name):
    write_dataset(read_dataset(Path(f"data/nucleon/{name}.csv")), Path(f"{name}.csv"))
    assert Path(f"{name}.csv").read_text() == Path(f"results/nucleon-toy/data/{name}.csv").read_text()


def test_pdf_hashes():
    hashes = [table.hash for table in pdf_sets.resolve(["jam21", "xfitter", "grs"])]
    assert hashes == ["cb42caa3d125e814", "c6a924cd83b5e692", "d8399146f32776f5"]


@pytest.mark.parametrize(
    "name, expected",
    [
        ("kaon-grs", "c2939c31baa4f07e"),
        ("nucleon-toy", "e1a33283a1111d55"),
        ("paper-quark-xfitter", "3356c6cf9cc4b28f"),
    ],
)
def test_plan_hash(released_workspace, name, expected):
    assert load(f"results/{name}").plan.hash == expected


def test_plain_data_hash():
    assert compute_hash(None, 1, 0.5, "a", b"b", {"c": [True, (2,)]}) == "7eac324241106dd2"


def test_random_stream():
    assert create_rng("anchors", 0, "E_u_v").integers(2**32) == 1551135148


def test_objects_are_not_hashed_by_repr():
    with pytest.raises(TypeError, match="Experiment"):
        compute_hash([Experiment("first", 0.02)])
