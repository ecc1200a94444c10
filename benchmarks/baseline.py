"""The paper's way: its nine members in eager float32 PyTorch, with pytorch-grad-cam.

The weights are random, which changes no timing.
"""

from pathlib import Path

import cv2
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

from uqcxr.findings import NIH_NAMES
from uqcxr.models.member import Member
from uqcxr.training.recipe import read_recipe

_NINE = (
    *(f"densenet-{loss}-{seed}" for loss in ("focal", "zlpr") for seed in (22, 32, 42)),
    *(f"{family}-focal-42" for family in ("cbam", "b2", "b3")),
)


class _Classifier(Member):
    """Gives logits alone, as the paper's members do."""

    def forward(self, squares: torch.Tensor) -> torch.Tensor:
        features = self.attention(self.backbone((squares - self.mean) / self.std))
        return self.pooled_head(features)[0]


class Baseline:
    def __init__(self) -> None:
        recipes = read_recipe(Path("paper")).members
        self.members = [
            _Classifier(each.spec(NIH_NAMES)).eval() for each in recipes if each.name in _NINE
        ]

    @torch.inference_mode()
    def probabilities(self, paths: list[Path]) -> torch.Tensor:
        pairs = zip(self.members, self._inputs(paths), strict=True)
        return torch.stack([member(squares).sigmoid() for member, squares in pairs]).mean(0)

    def with_one_heatmap(self, path: Path) -> None:
        finding = int(self.probabilities([path])[0].argmax())
        for member, squares in zip(self.members, self._inputs([path]), strict=True):
            with GradCAM(member, [member.attention]) as cam:
                cam(squares, [ClassifierOutputTarget(finding)])

    def _inputs(self, paths: list[Path]) -> list[torch.Tensor]:
        clahe = cv2.createCLAHE(2.0, (8, 8))
        films = [clahe.apply(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) for path in paths]
        sizes = [member.spec.preprocessing.size for member in self.members]
        by_size = {}
        for size in set(sizes):
            margin = size // 14
            squares = [
                torch.from_numpy(cv2.resize(film, (size + 2 * margin,) * 2)) for film in films
            ]
            by_size[size] = torch.stack(squares)[:, None, margin:-margin, margin:-margin].float()
        return [by_size[size] for size in sizes]
