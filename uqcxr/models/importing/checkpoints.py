"""State dicts of timm's, torchvision's and TorchXRayVision's models, and of the paper's CBAM.

A DenseNet-121 or an EfficientNet becomes a `Member`, which can be trained further and runs on a
GPU. Any other becomes a graph.
"""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from torch import Tensor, nn

from uqcxr.errors import BundleError
from uqcxr.imaging.preprocessing import Preprocessing
from uqcxr.models.importing.classifier import Classifier, is_channels_first, probe_squares
from uqcxr.models.importing.sources import GREY, Found, Request, library, plain
from uqcxr.models.importing.state_dicts import Weights, read_state_dict, unwrapped
from uqcxr.models.member import Cbam, Member
from uqcxr.models.spec import MemberSpec
from uqcxr.models.storage import pack_weights

# torchvision's larger EfficientNets normalise with another epsilon than timm's.
_RECOGNISED = ("densenet121", *(f"efficientnet_b{size}" for size in range(5)))
_FIRST_LAYERS = ("features.conv0.weight", "features.0.0.weight", "conv_stem.weight")
_PAPER_SIZES = {"efficientnet_b2": 260, "efficientnet_b3": 300}
_PAPER_MARGIN = 28
_PAPER_CBAM = {"ca.fc1": "channel.0", "ca.fc2": "channel.2", "sa.conv1": "spatial"}


def from_checkpoint(path: Path, request: Request) -> Found:
    if not (request.source or request.backbone):
        raise BundleError(f"Say what {path} holds: --backbone with a timm name, or --source.")
    return _from_weights(read_state_dict(path), request, str(path))


def from_torchxrayvision(name: str, request: Request) -> Found:
    """The library downloads its own weights, and knows which outputs they trained."""
    models = library("torchxrayvision").models
    if name not in models.model_urls:
        known = ", ".join(each for each in models.model_urls if "-res" in each)
        raise BundleError(f"TorchXRayVision has no {name}. It has: {known}.")
    try:
        with redirect_stdout(sys.stderr):
            model = models.get_model(name)
    except Exception as error:
        raise BundleError(f"TorchXRayVision could not fetch or open {name}: {error}") from error
    own = replace(
        request,
        source=request.source or "torchxrayvision",
        backbone=name.partition("-")[0],
        size=request.size or model.input_resolution,
    )
    weights = {k: v for k, v in model.state_dict().items() if v.is_floating_point()}
    return _from_weights(weights, own, name)._replace(labels=model.targets)


def _from_weights(weights: Weights, request: Request, origin: str) -> Found:
    # TorchXRayVision has no threshold for an output that it never trained.
    untrained = weights.pop("op_threshs", torch.zeros(0)).isnan().nonzero().flatten().tolist()
    if request.backbone and not timm.is_model(request.backbone):
        raise BundleError(f"timm has no architecture {request.backbone}. See timm.list_models().")
    architecture = (request.backbone or "").partition(".")[0]
    if architecture in ("", *_RECOGNISED):
        found = _recognised(
            weights, [architecture] if architecture else _RECOGNISED, request, origin
        )
    else:
        found = _any_timm(weights, request, origin)
    return found._replace(untrained=untrained)


def _recognised(weights: Weights, among: Sequence[str], request: Request, origin: str) -> Found:
    """Find the backbone with exactly these tensors, under timm's names or torchvision's."""
    for first in _FIRST_LAYERS:
        weights = unwrapped(weights, first)
    head = {key: weights.pop(key) for key in sorted(weights) if "classifier" in key}
    attention = {
        f"{ours}.weight": weights.pop(key)
        for theirs, ours in _PAPER_CBAM.items()
        if (key := f"attention.{theirs}.weight") in weights
    }
    channels = next((weights[key].shape[1] for key in _FIRST_LAYERS if key in weights), 3)
    given = {key: tensor.shape for key, tensor in weights.items()}
    for backbone in among:
        with torch.device("meta"):
            ours = _shapes(model := timm.create_model(backbone, in_chans=channels))
            theirs = _shapes(torchvision.models.get_model(backbone))
        if given in (ours, theirs):
            break
    else:
        raise BundleError(
            f"The layers of {origin} match none of {', '.join(among)}. "
            "Name its timm architecture with --backbone."
        )
    if [key.rpartition(".")[2] for key in head] != ["bias", "weight"]:
        raise BundleError(f"The classifier of {origin} is not one linear layer.")
    bias, weight = (tensor.float() for tensor in head.values())
    if weight.shape[1] != model.num_features:
        raise BundleError(f"The classifier of {origin} does not fit its backbone.")
    if given != ours:  # Both libraries keep the same layers in the same order.
        weights = {our: weights[their] for our, their in zip(ours, theirs, strict=True)}
    view = _view(request, request.backbone or backbone, channels)
    if request.source and not request.size:
        size = _PAPER_SIZES.get(backbone, 224) if request.source == "paper" else 224
        view = view.model_copy(update={"size": size})
    if request.source == "paper" and backbone in _PAPER_SIZES:
        view = view.model_copy(update={"crop_fraction": view.size / (view.size + _PAPER_MARGIN)})
    if attention:
        return _PaperCbam(weights, attention, weight, bias, view).as_found("densenet121_cbam")
    fields: dict[str, Any] = {"backbone": backbone, "preprocessing": view}
    spec = MemberSpec(name="a", stride=32, outputs=("",) * len(bias), findings=(), **fields)
    member = Member(spec).eval().requires_grad_(False)
    member.backbone.load_state_dict(weights, strict=False)
    member.head.weight.zero_()[:-2], member.head.bias.zero_()[:-2] = weight, bias
    logits = member(probe_squares(view)).logits.numpy()
    return Found(fields, pack_weights(member, eight_bits=False), logits)


def _shapes(model: nn.Module) -> dict[str, torch.Size]:
    return {
        name: tensor.shape
        for name, tensor in model.state_dict().items()
        if not re.search("classifier|num_batches_tracked", name)
    }


def _view(request: Request, backbone: str, channels: int) -> Preprocessing:
    """Without a source, films are prepared as timm prepares pictures for this architecture."""
    stated = timm.get_pretrained_cfg(backbone) or timm.models.PretrainedCfg()
    size = request.size or stated.input_size[-1]
    own = plain(
        size=size,
        fit="stretch" if stated.crop_mode == "squash" else "crop",
        crop_fraction=min(size / int(size / stated.crop_pct), 1),
        resampling="bicubic" if stated.interpolation == "bicubic" else "bilinear",
        **(GREY if channels == 1 else {"mean": stated.mean, "std": stated.std}),
    )
    return request.view(own, channels)


def _any_timm(weights: Weights, request: Request, origin: str) -> Found:
    name = str(request.backbone)
    try:
        with torch.device("meta"):
            stock: Any = timm.create_model(name)
    except RuntimeError as error:
        raise BundleError(f"timm cannot build {name}: {error}") from error
    stated, names = stock.pretrained_cfg, stock.state_dict().keys()
    first, last = (_one_of(stated[part]) for part in ("first_conv", "classifier"))
    weights = unwrapped(weights, f"{first}.weight")
    # A dropout before the classifier, or a sigmoid behind it, puts a number into its name.
    numbered = re.compile(rf"^{re.escape(last)}\.\d+\.(?=weight$|bias$)")
    if sum(bool(numbered.match(key)) for key in weights) <= 2:
        weights = {numbered.sub(f"{last}.", key): tensor for key, tensor in weights.items()}
    if not {f"{first}.weight", f"{last}.weight"} <= weights.keys():
        raise BundleError(f"{origin} is not timm's {name}: it lacks {first} or {last}.")
    stem, stock_stem = weights[f"{first}.weight"], stock.get_parameter(f"{first}.weight")
    channels = 3 * stem.shape[1] // stock_stem.shape[1]
    view = _view(request, name, channels)
    options: dict[str, Any] = {"num_classes": len(weights[f"{last}.weight"]), "in_chans": channels}
    if stated.get("fixed_input_size") and view.size != stated["input_size"][-1]:
        options["img_size"] = view.size
    if "fc_norm.weight" in weights.keys() - names:  # A transformer that pools its patches.
        options["global_pool"] = "avg"
    try:
        model = timm.create_model(name, **options)
        missing, extra = model.load_state_dict(weights, strict=False)
    except (RuntimeError, TypeError) as error:
        cause = " ".join(str(error).split()).partition("size mismatch")[2] or error
        raise BundleError(
            f"{origin} does not fit timm's {name} at {view.size} pixels (see --size):{cause!s:.300}"
        ) from error
    if strays := [key for key in (*missing, *extra) if "num_batches_tracked" not in key]:
        raise BundleError(f"{origin} is not timm's {name}: only one of them has {strays[0]}.")
    return _Timm(model, view).as_found(name)


def _one_of(layers: str | Sequence[str]) -> str:
    """timm names several layers for a model with two branches or two classifiers."""
    return layers if isinstance(layers, str) else layers[0]


class _Timm(Classifier):
    def read(self, pictures: Tensor) -> tuple[Any, Tensor]:
        last = self.model.forward_features(pictures)
        return last, self.model.forward_head(last)

    def classify(self, cells: Tensor, last: Tensor) -> Tensor:
        if last.ndim == 3:
            before = getattr(self.model, "num_prefix_tokens", 0)
            single = nn.functional.pad(cells[:, None], (0, 0, before, 0))
        else:
            single = cells[:, :, None, None] if is_channels_first(last) else cells[:, None, None]
        logits: Tensor = self.model.forward_head(single)
        return logits

    def own_logits(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.model(pictures)
        return logits


class _PaperCbam(Classifier):
    """The paper's attention comes before DenseNet's last ReLU would, and has no factors of two."""

    def __init__(
        self,
        weights: Weights,
        attention: Weights,
        weight: Tensor,
        bias: Tensor,
        view: Preprocessing,
    ) -> None:
        densenet, cbam = torchvision.models.densenet121(), Cbam(weight.shape[1])
        densenet.load_state_dict(weights, strict=False)
        cbam.load_state_dict(attention)
        cbam.requires_grad_(False).spatial.weight.mul_(0.5)
        super().__init__(nn.Sequential(densenet.features, cbam), view)
        self._weight, self._bias = weight / 4, bias

    def read(self, pictures: Tensor) -> tuple[Any, Tensor]:
        features = self.model(pictures)
        return features, self.classify(features.mean((2, 3)), features)

    def classify(self, cells: Tensor, last: Tensor) -> Tensor:
        return nn.functional.linear(cells, self._weight, self._bias)
