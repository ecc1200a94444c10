"""Tiny runs of a tiny network on generated films."""

import json
import shutil
import subprocess
import sys

import pytest
import safetensors.torch
import torch

import uqcxr
from tests.generated import NAMES, parts, run, write_masks
from uqcxr.bundle import Bundle, weights_file
from uqcxr.errors import UqcxrError
from uqcxr.imaging.chest import Chest
from uqcxr.training import loop

RECIPE = """
[defaults]
backbone = "test_efficientnet"
preprocessing.size = 64

[defaults.training]
epochs = 3
batch_size = 16
learning_rate = 3e-3
pretrained = false
mixed_precision = false
box_weight = 0.3
augmentation = {rotation_degrees = 8, flip_share = 0.5, caption_share = 0.2}

[[members]]
name = "focal"
loss = "focal"
seed = 1
training.optimiser = "muon"
training.early_sizes = [48]

[[members]]
name = "zlpr"
loss = "zlpr"
seed = 2
attention = true
training.schedule = "plateau"

# Batch norm and dropout differ between processes by design, so this member has neither.
[[members]]
name = "exact"
loss = "zlpr"
seed = 3
dropout = 0
training.frozen = ["bn?", "*.bn?"]
training.epochs = 1

[[members]]
name = "heir"
loss = "zlpr"
seed = 4
attention = true
training.start_from = "focal"
training.teachers = ["focal", "zlpr"]
training.frozen = ["blocks.0"]
training.epochs = 1
"""


BUILT_ON = """
keep = ["focal"]

[anatomy]
backbone = "test_convnext"
preprocessing.size = 64
pretrained = false
steps = [2, 2]
batch_size = 2
unmasked_films = 2

[[members]]
name = "dense"
backbone = "test_efficientnet"
loss = "cross_entropy"
seed = 5
dense = true
stride = 32
preprocessing = {size = 64, crop_to_lungs = true}

[members.training]
epochs = 1
batch_size = 16
learning_rate = 3e-3
start_from = "zlpr"
teachers = ["focal"]
box_weight = 0.3
lesions.mass_share = 0.5
"""


@pytest.fixture(scope="module")
def place(data, tmp_path_factory):
    """A folder with a recipe, and with the films in `data`."""
    place = tmp_path_factory.mktemp("training")
    shutil.copytree(data, place / "data")
    (place / "tiny.toml").write_text(RECIPE)
    return place


def training(place, out, *more):
    return ["train", place / "tiny.toml", "--data", place / "data", "--out", out, *more]


@pytest.fixture(scope="module")
def trained(place):
    assert "uqcxr calibrate" in run(*training(place, place / "run")).stderr
    return place / "run"


def weights(folder, name):
    bundle = Bundle(folder / "members" / name)
    return bundle.read(weights_file(bundle.members[0]))


def test_from_films_to_answers(place, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("UQCXR_RUNTIME", "torch")
    history = Bundle(trained / "bundle").manifest.training["members"]["zlpr"]["history"]
    assert [epoch["epoch"] for epoch in history] == [1, 2, 3]
    data, chosen = ("--data", place / "data"), tmp_path / "chosen"
    assert (
        "dropped" in run("select", trained / "bundle", *data, "--size", 2, "--out", chosen).stdout
    )
    run("calibrate", "--bundle", chosen, *data)
    film = place / "data" / "111.png"
    answer = json.loads(run("predict", film, "--bundle", chosen, "--json", "--force").stdout)
    assert tuple(answer["findings"]) == NAMES
    tube = answer["findings"]["Chest tube"]
    assert len(tube["members"]) == 2
    assert 0 < tube["low"] <= tube["probability"] <= tube["high"] < 1
    assert "Chest tube" in run("predict", film, "--bundle", chosen, "--force").stdout


def test_a_recipe_builds_on_a_bundle_and_learns_the_anatomy(place, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("UQCXR_RUNTIME", "torch")
    # So few steps teach no lungs, so every film is given the same ones.
    monkeypatch.setattr(Chest, "from_log_odds", lambda maps, crop: Chest(*parts(), crop))
    (recipe := tmp_path / "more.toml").write_text(BUILT_ON)
    earlier, data = Bundle(trained / "bundle"), ("--data", place / "data")
    words = ["train", recipe, *data, "--from", earlier.folder, "--out", tmp_path / "run"]
    with pytest.raises(UqcxrError, match="dense needs to know where the lungs are"):
        run(*words)
    words += ["--masks", write_masks(tmp_path / "masks")]
    run(*words)
    run("calibrate", "--bundle", tmp_path / "run" / "bundle", *data)
    run(*words)

    model = uqcxr.load(tmp_path / "run" / "bundle")
    kept, dense = model.bundle.members
    assert model.bundle.member_id(kept) == earlier.member_id(earlier.members[0])
    assert (dense.dense, dense.outputs) == (True, NAMES)
    record = model.bundle.manifest.training["anatomy"]
    assert (record["films"], record["held_out_films"]) == (4, 1)
    assert min(record["dice"].values()) > 0.9
    assert record["ratio_error"] < 0.02
    heatmaps = model.analyze(place / "data" / "111.png", force=True).heatmaps
    assert heatmaps.cams[1].shape == (2, 8, 8)
    assert heatmaps.crops[1].height < 0.8 * heatmaps.crops[0].height

    recipe.write_text(BUILT_ON.replace("[2, 2]", "[2, 3]").replace('"dense"', '"other"'))
    with pytest.raises(UqcxrError, match="recipe changed since anatomy began"):
        run(*words)


def test_val_must_be_new_to_the_earlier_bundle(place, trained, tmp_path):
    (recipe := tmp_path / "more.toml").write_text(f"splitting.keep_given = false\n{BUILT_ON}")
    with pytest.raises(UqcxrError, match="was trained on, which would flatter"):
        run(
            "train",
            recipe,
            "--data",
            place / "data",
            "--from",
            trained / "bundle",
            "--out",
            tmp_path,
        )


@pytest.mark.parametrize("name", ["focal", "zlpr"])
def test_a_stopped_run_ends_with_the_weights_of_an_unbroken_one(
    place, trained, tmp_path, monkeypatch, name
):
    step, steps = loop.Trainer._step, []

    def step_until_stopped(trainer, batch):
        steps.append(trainer.standing.step)
        if len(steps) == 8:
            raise KeyboardInterrupt
        step(trainer, batch)

    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(loop.Trainer, "_step", step_until_stopped)
    assert run(*training(place, tmp_path, "--member", name)).exit_code == 130
    (cut_off := tmp_path / "checkpoints" / f".uqcxr-unfinished-0badf00d.{name}.pt").touch()
    run(*training(place, tmp_path, "--member", name))
    assert not cut_off.exists()
    assert steps == [*range(8), *range(7, 15)]
    assert weights(tmp_path, name) == weights(trained, name)


def test_two_processes_learn_what_one_does(place, trained, tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    words = [*launch, "-m", "uqcxr", *training(place, tmp_path, "--member", "exact")]
    subprocess.run([sys.executable, *words], check=True, timeout=600)
    one, two = (
        torch.load(folder / "checkpoints" / "exact.pt")["objective"]
        for folder in (trained, tmp_path)
    )
    torch.testing.assert_close(two, one, atol=1e-3, rtol=0)
    assert one["member.head.bias"][-2:].abs().min() > 2e-3, "it began at 0, and must have moved"


def test_a_member_can_start_from_an_earlier_one(place, trained, tmp_path):
    parent, heir = (safetensors.torch.load(weights(trained, name)) for name in ("focal", "heir"))
    same = {name for name in parent if torch.equal(parent[name], heir[name])}
    assert "backbone.blocks.0.0.bn1.running_mean" in same
    assert "backbone.bn2.running_mean" not in same
    with pytest.raises(UqcxrError, match="focal must be finished first"):
        run(*training(place, tmp_path, "--member", "heir"))


def test_a_changed_recipe_does_not_pass_for_the_finished_one(place, trained):
    (changed := place / "changed.toml").write_text(RECIPE.replace("epochs = 3", "epochs = 4"))
    with pytest.raises(UqcxrError, match="recipe changed since focal began"):
        run("train", changed, "--data", place / "data", "--out", trained)


def test_unreadable_films_are_listed_before_training(place, tmp_path):
    shutil.copytree(place / "data", tmp_path / "data")
    shutil.copy(place / "tiny.toml", tmp_path)
    broken = sorted((tmp_path / "data").glob("*.png"))[:2]
    for path in broken:
        path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UqcxrError, match=f"(?s)2 of the films.*{broken[1].name}"):
        run(*training(tmp_path, tmp_path / "run"))
    assert not list((tmp_path / "run").glob("checkpoints/*.pt"))
