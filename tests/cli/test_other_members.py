"""Heads on a frozen backbone, graphs and callables, from labelled films to answers."""

import numpy as np
import pytest
import timm
import torch
import transformers

import uqcxr
from tests.generated import NAMES, run, write_data
from uqcxr.bundle import Bundle
from uqcxr.errors import BundleError, TrainingError
from uqcxr.evaluation.metrics import auroc
from uqcxr.examples import offline_example
from uqcxr.models.heads import Head
from uqcxr.models.runtime import Networks
from uqcxr.training.heads import TrainableHead
from uqcxr.training.recipe import Frozen

FROZEN = """
[frozen]
backbone = "microsoft/rad-dino"
heads = 3
cells = 8
epochs = 10
batch_size = 8
learning_rate = 1e-2
"""


@pytest.fixture(scope="module")
def frozen(tmp_path_factory, data):
    """The words of a command that trains heads on a tiny, random DINOv2."""
    place = tmp_path_factory.mktemp("frozen")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Dinov2Config(image_size=96, patch_size=8, **sizes)
    transformers.Dinov2Model(config).save_pretrained(place / "dino")
    crop = {"size": {"shortest_edge": 96}, "crop_size": {"height": 96, "width": 96}}
    transformers.BitImageProcessor(**crop).save_pretrained(place / "dino")
    (place / "heads.toml").write_text(FROZEN)
    return ["train", place / "heads.toml", "--data", data, "--backbone", place / "dino", "--out"]


def test_heads_learn_the_finding_and_where_it_is_from_one_pass_of_the_backbone(
    frozen, data, tmp_path, monkeypatch
):
    start, passes = Networks.start, []

    def counted(*arguments):
        passes.append(1)
        if len(passes) == 41:
            raise KeyboardInterrupt
        return start(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Networks, "start", counted)
        assert run(*frozen, tmp_path).exit_code == 130
        run(*frozen, tmp_path)
    assert len(passes) == 41 + (110 - 32)

    run("calibrate", "--bundle", tmp_path / "bundle", "--data", data)
    run(*frozen, tmp_path)
    model = uqcxr.load(tmp_path / "bundle")
    val = model.bundle.outputs("val")
    assert model.bundle.finding_names == NAMES
    assert auroc(val.labels, val.logits.mean(0), val.weights)[0] > 0.9
    assert model.bundle.fitted.outlined == ("Mass",)
    mass = model.analyze(data / "111.png", force=True).findings["Mass"]
    box = model.bundle.outputs("test").boxes.set_index("film").loc["111.png"]
    assert mass.peak == pytest.approx((box["x"] + 0.1, box["y"] + 0.1), abs=0.12)
    assert len(set(mass.members)) == 3
    assert model.embed(data / "111.png").shape == (32,)

    run("select", tmp_path / "bundle", "--data", data, "--size", 2, "--out", tmp_path / "two")
    assert Bundle(tmp_path / "two").stored_encoder.id == model.bundle.stored_encoder.id
    with pytest.raises(TrainingError, match="data changed since heads began"):
        run(*frozen, tmp_path, "--patients", 50)


def test_a_served_head_computes_what_was_trained():
    torch.manual_seed(0)
    head = TrainableHead(6, 12, torch.randn(3), Frozen(backbone="a", epochs=1, learning_rate=1))
    scales = {n: (torch.randn(k), 0.5 + torch.rand(k)) for n, k in (("cells", 6), ("whole", 12))}
    cells, whole = torch.randn(1, 4, 5, 6), torch.randn(1, 12)
    pairs = zip((cells, whole), scales.values(), strict=True)
    trained = head.eval()(*((each - centre) / spread for each, (centre, spread) in pairs))
    served = Head(head.packed(scales))(cells[0].permute(2, 0, 1).numpy(), whole[0].numpy())
    for got, wanted in zip(served[1:4], trained, strict=True):
        np.testing.assert_allclose(got, wanted[0].detach(), atol=1e-5)


def test_an_imported_transformer_answers_and_says_that_it_has_no_maps(data, tmp_path):
    torch.save(timm.create_model("test_vit", num_classes=2).state_dict(), tmp_path / "vit.pth")
    labels, bundle = ("--labels", "Chest tube,Pacemaker"), tmp_path / "bundle"
    run("import", tmp_path / "vit.pth", "--backbone", "test_vit", *labels, "--out", bundle)
    assert "gives no heatmaps" in run("calibrate", "--bundle", bundle, "--data", data).stdout
    analysis = uqcxr.load(bundle).analyze(data / "111.png", force=True)
    assert list(analysis.findings) == ["Chest tube", "Pacemaker"]
    assert (analysis.heatmaps, analysis.findings["Chest tube"].peak) == (None, None)
    assert "This model gives no heatmaps." in analysis.notices


def whitest_patch(film):
    patches = film[12:36].reshape(6, 4, 16, 4).mean((1, 3))
    return torch.tensor([20 * patches[:, [3, 4, 11, 12]].max() - 15], requires_grad=True)


def test_any_callable_is_a_member_and_only_the_same_one_opens_its_bundle(tmp_path):
    data = write_data(tmp_path / "data", val=16, test=4)
    members, out = {"mine": whitest_patch}, tmp_path / "bundle"
    given = {"labels": ["mass"], "data": data, "out": out, "size": 64}
    with pytest.raises(BundleError, match="must return 1 finite log-odds"):
        uqcxr.from_callables({"mine": lambda film: [0.0, 1.0]}, **given)
    model = uqcxr.from_callables(members, **given)
    healthy, ill = (model.analyze(data / f"{n:03}.png", force=True) for n in (16, 17))
    assert healthy.findings["Mass"].probability < 0.5 < ill.findings["Mass"].probability
    assert model.analyze(offline_example().path.with_name("RG3_UNCI.dcm")).status == "refused"

    again = uqcxr.load(out, members=members).analyze(data / "017.png", force=True)
    assert again.to_dict() == ill.to_dict()
    with pytest.raises(BundleError, match=r"mine is a Python callable.*members=\{'mine'"):
        uqcxr.load(out)
    with pytest.raises(BundleError, match="does not answer as it did"):
        uqcxr.load(out, members={"mine": lambda film: whitest_patch(film) + 1})
