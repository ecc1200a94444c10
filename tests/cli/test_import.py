"""Importing, with each model's own library as the reference."""

import argparse
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import torchxrayvision as xrv
import transformers
from PIL import Image
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from scipy.special import expit
from torch import nn

from tests.generated import run
from tests.imaging.saving import chest
from tests.models.untrained import settled
from uqcxr.bundle import Bundle
from uqcxr.errors import BundleError
from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.film import Film
from uqcxr.imaging.preprocessing import prepare
from uqcxr.inference.ensemble import Ensemble

IMAGE = Image.fromarray(chest(320, 256))
FILM = Film(name="", sha256="", pixels=chest(320, 256) / np.float32(255))
NOISE = torch.randn(4, 3, 64, 64, generator=torch.Generator().manual_seed(0))
ABC = ("--labels", "A,B,C")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


def saved(weights, name="weights.pth"):
    torch.save(weights, name)
    return name


def imported(*words):
    """Return what the command said, and the bundle."""
    result = run("import", *words, "--out", "bundle")
    assert result.exit_code == 0, result.stderr
    return result.stderr, Bundle("bundle")


def read(bundle, runtime="torch"):
    return Ensemble(bundle, runtime).read(FILM)


def logits(bundle):
    return read(bundle).scores.logits[0]


def pictures(bundle):
    """Return the film as the imported model is given it."""
    view = bundle.members[0].preprocessing
    square = torch.from_numpy(prepare(FILM.pixels, view).pixels) / 255
    channels = square.expand(1, len(view.mean), -1, -1)
    return torchvision.transforms.functional.normalize(channels, view.mean, view.std)


def assert_same(ours, theirs):
    theirs = np.asarray(theirs.detach() if isinstance(theirs, torch.Tensor) else theirs).ravel()
    assert np.nanstd(theirs) > 1e-3
    np.testing.assert_allclose(ours, theirs, atol=1e-3 * np.nanmax(np.abs(theirs)))


@pytest.mark.parametrize(
    ("create", "backbone", "resized"),
    [
        (torchvision.models.get_model, "densenet121", 256),
        (torchvision.models.get_model, "efficientnet_b2", 288),
        (timm.create_model, "efficientnet_b3", 328),
    ],
)
def test_the_papers_checkpoints_are_alphabetical(create, backbone, resized):
    model = settled(create(backbone, num_classes=14), NOISE)
    _, bundle = imported(saved(model.state_dict()), "--source", "paper")
    view = bundle.members[0].preprocessing
    assert round(view.size / view.crop_fraction) == resized
    order = [sorted(NIH_NAMES).index(name) for name in bundle.finding_names]
    assert_same(logits(bundle), model(pictures(bundle))[0, order])


def test_nihs_order_is_refused_for_the_papers_checkpoints():
    result = run("import", "a.pth", "--source", "paper", "--labels", "nih", "--out", "bundle")
    assert result.exit_code == 2
    assert "alphabetical" in result.stderr


def test_the_papers_cbam_member():
    densenet = settled(torchvision.models.densenet121().features, NOISE)
    shapes = {"ca.fc1": (64, 1024, 1, 1), "ca.fc2": (1024, 64, 1, 1), "sa.conv1": (1, 2, 7, 7)}
    first, second, spatial = (0.1 * torch.randn(shape) for shape in shapes.values())
    classifier = nn.Linear(1024, 14)
    weights = densenet.state_dict(prefix="densenet.features.")
    weights |= classifier.state_dict(prefix="classifier.")
    weights |= {
        f"attention.{n}.weight": w for n, w in zip(shapes, (first, second, spatial), strict=True)
    }
    _, bundle = imported(saved(weights), "--source", "paper", "--size", 64)

    features = densenet(pictures(bundle))[0]
    pooled = torch.stack([features.mean((1, 2)), features.amax((1, 2))], 1)
    gates = (second[..., 0, 0] @ (first[..., 0, 0] @ pooled).relu()).sum(1).sigmoid()
    features = features * gates[:, None, None]
    summary = torch.stack([features.mean(0), features.amax(0)])
    features = features * nn.functional.conv2d(summary, spatial, padding=3).sigmoid()
    order = [sorted(NIH_NAMES).index(name) for name in NIH_NAMES]
    assert_same(logits(bundle), classifier(features.mean((1, 2)))[order])
    assert bundle.has_maps


def test_chexnets_prefix_and_old_keys_in_a_checkpoint_with_other_values():
    model = settled(torchvision.models.densenet121(num_classes=14), NOISE)
    weights = {
        "module.densenet121."
        + re.sub(r"(layer\d+\.(?:norm|conv))([12])", r"\1.\2", name).replace(
            "classifier", "classifier.0"
        ): tensor
        for name, tensor in model.state_dict().items()
    }
    others = {"best": np.float64(0.8), "step": np.int64(3), "areas": np.ones(14, np.float32)}
    others["arguments"] = argparse.Namespace(data=Path("films"))
    _, bundle = imported(
        saved(others | {"state_dict": weights}), "--source", "chexnet", "--size", 64
    )
    assert_same(logits(bundle), model(pictures(bundle)))


@pytest.fixture(scope="module")
def xrv_densenet():
    """The model, and its logits for FILM by the library's own preparation."""
    torch.manual_seed(0)
    grey = xrv.utils.normalize(np.float32(chest(300, 224)), 255)
    square = torch.from_numpy(xrv.datasets.XRayCenterCrop()(grey[None]))[None]
    model = settled(xrv.models.DenseNet(num_classes=18), square).requires_grad_(False)
    return model, dict(
        zip(xrv.datasets.default_pathologies, model(square)[0].tolist(), strict=True)
    )


@pytest.mark.parametrize("told_by", ["thresholds", "weights", "the library"])
def test_torchxrayvisions_untrained_outputs_are_left_out(xrv_densenet, told_by, monkeypatch):
    model, expected = xrv_densenet
    labels = xrv.models.model_urls["chex"]["labels"]
    weights, untrained = model.state_dict(), torch.tensor([not label for label in labels])
    if told_by == "thresholds":
        words = [saved(weights | {"op_threshs": torch.where(untrained, np.nan, 0.5)})]
    elif told_by == "weights":
        decayed = weights["classifier.weight"] * torch.where(untrained, 1e-6, 1)[:, None]
        words = [saved(weights | {"classifier.weight": decayed})]
    else:
        monkeypatch.setattr(xrv.models, "get_weights", lambda *_: saved(model))
        words = ["densenet121-res224-chex"]
    said, bundle = imported(*words, *["--source", "torchxrayvision"] * (told_by != "the library"))

    assert bundle.finding_names == (*NIH_NAMES, *labels[-4:])
    assert "Fracture" in said
    film = Film(name="", sha256="", pixels=chest(300, 224) / np.float32(255))
    scores = Ensemble(bundle, "torch").read(film).scores
    wanted = [expected[name] if name in labels else np.nan for name in bundle.finding_names]
    assert_same(scores.logits[0], wanted)
    assert np.isnan(scores.age_means).all()


def test_torchxrayvisions_resnet_by_name(monkeypatch):
    model = torchvision.models.resnet50(num_classes=18)
    model.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    weights = settled(model, 500 * NOISE[:, :1]).state_dict()
    monkeypatch.setattr(xrv.models, "get_weights", lambda *_, **__: saved(weights))
    _, bundle = imported("resnet50-res512-all", "--size", 64)
    labels = xrv.models.model_urls["resnet50-res512-all"]["labels"]
    expected = dict(zip(labels, model(pictures(bundle))[0].tolist(), strict=True))
    assert "Lung Lesion" not in bundle.finding_names
    assert_same(logits(bundle), [expected[name] for name in bundle.finding_names])


TIMM = {
    "test_resnet": ({"in_chans": 1}, True),
    "test_convnext": ({}, True),
    "test_vit": ({"img_size": 64}, False),
    "test_vit, pooled": ({"img_size": 64, "global_pool": "avg"}, True),
    "test_mambaout": ({}, True),
}


@pytest.mark.parametrize("case", TIMM)
def test_any_timm_architecture_gives_its_logits_and_says_if_it_has_no_maps(case):
    backbone, (options, has_maps) = case.partition(",")[0], TIMM[case]
    model = timm.create_model(backbone, num_classes=3, **options)
    model = settled(model, NOISE[:, : options.get("in_chans", 3)])
    safetensors.torch.save_file(model.state_dict(prefix="net."), "weights.safetensors")
    said, bundle = imported("weights.safetensors", "--backbone", backbone, "--size", 64, *ABC)

    raw = read(bundle, "openvino-float32")
    assert bundle.finding_names == ("A", "B", "C")
    assert_same(raw.scores.logits[0], model(pictures(bundle)))
    assert bundle.has_maps == bool(len(raw.heatmaps.members("A"))) == has_maps
    assert ("gives no heatmaps" in said) != has_maps
    assert len(raw.features) == model.num_features


@pytest.mark.parametrize(
    ("backbone", "layer"), [("test_resnet", "layer4"), ("test_convnext", "stages")]
)
def test_an_import_is_fed_as_timm_feeds_it_and_its_map_is_pytorch_grad_cams(backbone, layer):
    model = settled(timm.create_model(backbone, num_classes=3), NOISE)
    _, bundle = imported(saved(model.state_dict()), "--backbone", backbone, *ABC)
    theirs = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    torch.testing.assert_close(pictures(bundle)[0], theirs(IMAGE.convert("RGB")))
    with GradCAM(model, [model.get_submodule(layer)]) as cam:
        cam.get_target_width_height = lambda _: None
        expected = [cam(pictures(bundle), [ClassifierOutputTarget(i)])[0] for i in range(3)]
    assert np.max(expected) > 0.99
    np.testing.assert_allclose(read(bundle).heatmaps.cams[0], expected, atol=0.03)


class ChannelsFirst(nn.Module):
    def forward(self, pictures):
        return pictures.permute(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (nn.Identity(), nn.Identity()),
        (ChannelsFirst(), nn.Sigmoid()),
        (nn.Identity(), nn.Softmax(1)),
    ],
)
def test_an_onnx_file_gives_its_log_odds_whatever_it_ends_in(before, after):
    model = settled(timm.create_model("test_resnet", num_classes=3), NOISE)
    example = NOISE.permute(0, 2, 3, 1) if isinstance(before, ChannelsFirst) else NOISE
    batch = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}, "dynamo": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(nn.Sequential(before, model, after).eval(), example, "a.onnx", **batch)
    said, bundle = imported("a.onnx", *ABC, "--mean", 0.5, "--std", "0.2,0.3,0.4")
    view = bundle.members[0].preprocessing
    assert (view.size, view.mean, view.std) == (64, (0.5,) * 3, (0.2, 0.3, 0.4))
    assert "gives no heatmaps" in said
    ours = logits(bundle)
    assert_same(
        ours if isinstance(after, nn.Identity) else expit(ours), after(model(pictures(bundle)))
    )


def huggingface(kind, **more):
    """Save a tiny classifier in `folder`, and return it with its processor."""
    names = {"id2label": dict(enumerate(["pleural effusion", "No finding", "Chest tube"]))} | more
    if kind == "vit":
        sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.ViTConfig(image_size=64, intermediate_size=16, **sizes, **names)
        processor = transformers.ViTImageProcessor(size={"height": 64, "width": 64})
    else:
        config = transformers.ResNetConfig(hidden_sizes=[8, 16], depths=[1, 1], **names)
        processor = transformers.ConvNextImageProcessor(size={"shortest_edge": 224}, crop_pct=0.875)
    model = transformers.AutoModelForImageClassification.from_config(config).eval()
    model.save_pretrained("folder")
    processor.save_pretrained("folder")
    return model, processor


@pytest.mark.parametrize(
    ("kind", "problem"), [("vit", "single_label_classification"), ("resnet", None)]
)
def test_a_hugging_face_classifier_brings_its_labels_and_its_preparation(kind, problem):
    model, processor = huggingface(kind, problem_type=problem)
    _, bundle = imported("folder")
    theirs = processor(images=IMAGE.convert("RGB"), return_tensors="pt").pixel_values
    torch.testing.assert_close(pictures(bundle), theirs, atol=0.02, rtol=0)
    assert bundle.finding_names == (*NIH_NAMES, "Chest tube")
    assert bundle.has_maps == (kind == "resnet")
    outputs = model(pictures(bundle)).logits[0]
    expected = outputs.softmax(0).logit() if problem else outputs
    assert_same(logits(bundle)[[NIH_NAMES.index("Effusion"), 14]], expected[[0, 2]])


def test_a_hugging_face_backbone_is_no_classifier():
    huggingface("vit")[0].base_model.save_pretrained("folder")
    with pytest.raises(BundleError, match="lacks classifier"):
        imported("folder")


class Trap:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_no_checkpoints_code_is_run():
    with pytest.raises(BundleError, match=r"run its code.*state_dict\(\)"):
        imported(saved({"best": np.array([Trap()])}), "--source", "chexnet")
    Path("folder").mkdir()
    Path("folder/own.py").write_text("open('ran', 'w')")
    Path("folder/config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}'
    )
    with pytest.raises(BundleError, match="needs no code of its own"):
        imported("folder")
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["weights.pth", *ABC], "--backbone with a timm name, or --source"),
        (["weights.pth", "--source", "imagenet"], "Name its timm architecture"),
        (["weights.pth", "--backbone", "hf-hub:a/b"], "timm has no architecture"),
        (["weights.pth", "--backbone", "test_vit"], "is not timm's test_vit"),
        (["weights.pth", "--backbone", "resnet10t"], "does not fit timm's resnet10t"),
        (["weights.pth", "--backbone", "test_resnet"], "Give --labels"),
        (["weights.pth", "--backbone", "test_resnet", "--labels", "A,B"], "3 outputs, but 2"),
        (["weights.pth", "--backbone", "test_resnet", "--labels", "A,b,B"], "label means b"),
        (["weights.pth", "--backbone", "test_resnet", "--source", "torchxrayvision"], "3 channels"),
        (["cut.pth", "--source", "paper"], "is damaged"),
        (["cut.onnx"], "is damaged"),
        (["models/lost.pth"], "no file or folder"),
        (["densenet121-res224-lost"], "It has: densenet121-res224-all"),
        (["owner/model"], r"pip install '\.\[transformers\]'"),
    ],
)
def test_what_cannot_be_imported_is_told_why(words, cause, monkeypatch):
    monkeypatch.setitem(
        sys.modules, "transformers", None if "owner/model" in words else transformers
    )
    whole = Path(saved(timm.create_model("test_resnet", num_classes=3).state_dict())).read_bytes()
    for name in ("cut.pth", "cut.onnx"):
        Path(name).write_bytes(whole[:5000])
    with pytest.raises(BundleError, match=cause):
        imported(*words)
    assert not Path("bundle").exists()
