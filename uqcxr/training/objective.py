"""All that a member is trained to minimise."""

import torch
from torch import Tensor, nn

from uqcxr.findings import FINDINGS
from uqcxr.models.member import Member
from uqcxr.models.spec import AGE_LOG_VARIANCE, AGE_MEAN
from uqcxr.training.losses import FINDING_LOSSES, box_hint, gaussian_nll
from uqcxr.training.recipe import Training


class Objective(nn.Module):
    """The loss on findings, with the age loss and the box hint."""

    coarse_offset: Tensor
    prior_loss: Tensor

    def __init__(self, member: Member, training: Training) -> None:
        super().__init__()
        self.member, self.training_settings = member, training
        self.finding_loss = FINDING_LOSSES[str(member.spec.loss)]
        self.register_buffer("coarse_offset", torch.zeros(len(FINDINGS)))
        self.register_buffer("prior_loss", torch.ones(()))

    def start_from_prior(self, labels: Tensor, coarse: Tensor, rates: Tensor) -> None:
        """Fit the best answer that ignores the picture, and start the head from it.

        Where coarse films differ in prevalence, their logits get the difference for free during
        training, so the member gains nothing by reading disease from sharpness.
        """
        bias = torch.full((len(FINDINGS),), -2.0, requires_grad=True)
        offset = torch.zeros(len(FINDINGS), requires_grad=True)
        shifted = (coarse & self.training_settings.offset_coarse_films & ~coarse.all())[:, None]
        optimiser = torch.optim.LBFGS([bias, offset], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            return (self.finding_loss(bias + shifted * offset, labels) * rates.float()).mean()

        scale = loss().item()

        def closure() -> Tensor:
            optimiser.zero_grad()
            # The penalty keeps a finding with no positives finite.
            ridge = (bias + 2).square().sum() + offset.square().sum()
            penalised = len(labels) * loss() / scale + 0.1 * ridge
            penalised.backward()  # type: ignore[no-untyped-call]
            return penalised

        optimiser.step(closure)  # type: ignore[no-untyped-call]
        with torch.no_grad():
            self.prior_loss.copy_(loss())
            self.coarse_offset.copy_(offset)
            self.member.head.weight.mul_(0.1)
            self.member.head.bias.zero_()[: len(FINDINGS)] = bias

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        features = self.member.features(batch["squares"].float())
        with torch.autocast(features.device.type, enabled=False):
            return self._loss(features.float(), batch)

    def _loss(self, features: Tensor, batch: dict[str, Tensor]) -> Tensor:
        outputs = self.member.read_out(features)
        logits = outputs[:, : len(FINDINGS)] + batch["coarse"][:, None] * self.coarse_offset
        # Focal and ZLPR differ fifty-fold in size; as shares of the prior's loss they are alike.
        per_film = self.finding_loss(logits, batch["labels"]) / self.prior_loss
        age = gaussian_nll(outputs[:, AGE_MEAN], outputs[:, AGE_LOG_VARIANCE], batch["ages"])
        film, finding = torch.where(batch["boxes"].isfinite().all(-1))
        class_maps = torch.einsum("bchw,bc->bhw", features[film], self.member.head.weight[finding])
        hint = box_hint(class_maps, batch["boxes"][film, finding])
        settings = self.training_settings
        total: Tensor = per_film.sum() + settings.age_weight * age.sum()
        return (total + settings.box_weight * hint.sum()) / len(outputs)
