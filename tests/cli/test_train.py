"""Tiny runs of a tiny network on real films."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
import safetensors.torch
import torch
from typer.testing import CliRunner

import uqcxr
from uqcxr.bundle import Bundle, weights_file
from uqcxr.cli import app
from uqcxr.errors import UqcxrError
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


@pytest.fixture(scope="module")
def place(real_data, tmp_path_factory):
    """A folder with a recipe, and with 160 films in `data`."""
    place = tmp_path_factory.mktemp("training")
    (place / "data").mkdir()
    labels = pd.read_csv(real_data / "nih" / "labels.csv").query("split != 'test'")
    labels = labels.groupby("split").sample(80, random_state=0)
    labels.to_csv(place / "data" / "labels.csv", index=False)
    shutil.copy(real_data / "nih" / "boxes.csv", place / "data")
    for name in labels["Image Index"]:
        shutil.copy(next((real_data / "nih" / "images").glob(name[:-3] + "*")), place / "data")
    (place / "tiny.toml").write_text(RECIPE)
    return place


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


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
    analysis = uqcxr.load(chosen).analyze(min((place / "data").glob("*.jpg")), force=True)
    effusion = analysis.findings["Effusion"]
    assert len(effusion.members) == 2
    assert 0 < effusion.low <= effusion.probability <= effusion.high < 1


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
    assert one["member.head.bias"][14:].abs().min() > 2e-3, "it began at 0, and must have moved"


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
    broken = sorted((tmp_path / "data").glob("*.jpg"))[:2]
    for path in broken:
        path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(UqcxrError, match=f"(?s)2 of the films.*{broken[1].name}"):
        run(*training(tmp_path, tmp_path / "run"))
    assert not list((tmp_path / "run").glob("checkpoints/*.pt"))
