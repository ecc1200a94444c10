import re

import numpy as np
import pytest
import timm
import torch
import torchvision
import torchxrayvision as xrv
from typer.testing import CliRunner

from tests.models.untrained import settled
from uqcxr.bundle import Bundle
from uqcxr.cli import app
from uqcxr.errors import BundleError
from uqcxr.findings import FINDINGS
from uqcxr.imaging.film import Film
from uqcxr.inference.ensemble import Ensemble
from uqcxr.models.conversion import convert_checkpoint

SQUARES = 255 * torch.rand(4, 1, 64, 64, generator=torch.Generator().manual_seed(0))
NORMALISED = torchvision.transforms.functional.normalize(
    SQUARES.expand(-1, 3, -1, -1) / 255, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
)
LIBRARIES = {"timm": timm.create_model, "torchvision": torchvision.models.get_model}


def made(library, backbone):
    torch.manual_seed(0)
    return settled(LIBRARIES[library](backbone, num_classes=14), NORMALISED)


def saved(tmp_path, weights):
    torch.save(weights, tmp_path / "weights.pth")
    return tmp_path / "weights.pth"


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("backbone", ["densenet121", "efficientnet_b2", "efficientnet_b3"])
def test_logits_equal_the_source_librarys(library, backbone, tmp_path):
    model, labels = made(library, backbone), sorted(FINDINGS)
    path = saved(tmp_path, model.state_dict())
    member, _ = convert_checkpoint(path, "paper", name="a", labels=labels)
    expected = model(NORMALISED)[:, [labels.index(finding) for finding in FINDINGS]]
    assert expected.std(0).min() > 1e-3
    torch.testing.assert_close(member(SQUARES)[:, :14], expected, atol=1e-3, rtol=1e-3)


def test_chexnets_prefix_old_keys_and_nesting(tmp_path):
    model = made("torchvision", "densenet121")
    weights = {
        "module.densenet121."
        + re.sub(r"(layer\d+\.(?:norm|conv))([12])", r"\1.\2", name).replace(
            "classifier", "classifier.0"
        ): tensor
        for name, tensor in model.state_dict().items()
    }
    path = saved(tmp_path, {"epoch": 14, "state_dict": weights})
    member, _ = convert_checkpoint(path, "chexnet", name="a")
    torch.testing.assert_close(member(SQUARES)[:, :14], model(NORMALISED), atol=1e-3, rtol=0)


def test_torchxrayvision_from_film_to_logits_with_findings_it_never_learned(tmp_path):
    torch.manual_seed(0)
    grey = np.random.default_rng(0).integers(256, size=(224, 300)).astype(np.float32)
    theirs = torch.from_numpy(xrv.datasets.XRayCenterCrop()(xrv.utils.normalize(grey, 255)[None]))
    model = settled(xrv.models.DenseNet(num_classes=18), theirs[None])
    expected = dict(zip(xrv.datasets.default_pathologies, model(theirs[None])[0], strict=True))
    untaught = torch.tensor([name == "Hernia" for name in xrv.datasets.default_pathologies])
    path = saved(tmp_path, model.state_dict() | {"op_threshs": torch.where(untaught, np.nan, 0.5)})

    words = ["import", str(path), "--source", "torchxrayvision", "--out", str(tmp_path / "b")]
    result = CliRunner().invoke(app, words)
    assert "13 of the 14 findings" in result.stderr
    assert "Fracture" in result.stderr
    film = Film(name="", sha256="", pixels=grey / 255)
    reading = Ensemble(Bundle(tmp_path / "b"), "torch").read(film)
    wanted = [np.nan if name == "Hernia" else expected[name].item() for name in FINDINGS]
    np.testing.assert_allclose(reading.logits[0], wanted, atol=1e-3)
    assert np.isnan(reading.age_means).all()


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_pickles_code_is_never_run(tmp_path):
    with pytest.raises(BundleError, match=r"run its code.*state_dict\(\)"):
        convert_checkpoint(saved(tmp_path, Trap(tmp_path / "ran")), "chexnet", name="a")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("backbone", "labels", "cause"),
    [
        ("efficientnet_b0", None, "Give --labels"),
        ("efficientnet_b0", FINDINGS[:5], "14 outputs, but 5 labels"),
        ("efficientnet_b0", ["Mass"] * 14, "More than one label means Mass"),
        ("resnet18", FINDINGS, "no DenseNet-121 or EfficientNet"),
    ],
)
def test_what_cannot_be_imported_is_told_why(tmp_path, backbone, labels, cause):
    path = saved(tmp_path, timm.create_model(backbone, num_classes=14).state_dict())
    with pytest.raises(BundleError, match=cause):
        convert_checkpoint(path, "paper", name="a", labels=labels)
