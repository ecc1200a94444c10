"""All that a member is trained to minimise."""

import torch
from torch import Tensor, nn

from uqcxr.models.member import Member
from uqcxr.models.spec import POOLED_SHARE
from uqcxr.training.losses import FINDING_LOSSES, cross_entropy, gaussian_nll, mask_hint
from uqcxr.training.recipe import Training

_POOLED_HEAD_WEIGHT = 0.5


class Objective(nn.Module):
    """The loss on findings, with those on age, on anything abnormal and on where the maps point."""

    coarse_offset: Tensor
    prior_loss: Tensor

    def __init__(self, member: Member, training: Training) -> None:
        super().__init__()
        self.member, self.training_settings = member, training
        self.finding_loss = FINDING_LOSSES[str(member.spec.loss)]
        # The findings', then that of anything abnormal.
        self.register_buffer("coarse_offset", torch.zeros(len(member.spec.outputs) + 1))
        self.register_buffer("prior_loss", torch.ones(()))

    def start_from_prior(
        self, labels: Tensor, abnormal: Tensor, coarse: Tensor, rates: Tensor, *, new_head: bool
    ) -> None:
        """Fit the best answer that ignores the picture, and start new layers from it.

        Where coarse films differ in prevalence, their logits get the difference for free during
        training, so the member gains nothing by reading disease from sharpness.
        """
        bias = torch.full_like(self.coarse_offset, -2.0, requires_grad=True)
        offset = torch.zeros_like(self.coarse_offset, requires_grad=True)
        shifted = (coarse & self.training_settings.offset_coarse_films & ~coarse.all())[:, None]
        optimiser = torch.optim.LBFGS([bias, offset], max_iter=60, line_search_fn="strong_wolfe")

        def losses() -> tuple[Tensor, Tensor]:
            logits = bias + shifted * offset
            of_findings = self.finding_loss(logits[:, :-1], labels)
            of_any = cross_entropy(logits[:, -1:], abnormal[:, None])
            return (of_findings * rates.float()).mean(), (of_any * rates.float()).mean()

        scale = losses()[0].item()

        def closure() -> Tensor:
            optimiser.zero_grad()
            # The penalty keeps a finding with no positives finite.
            ridge = (bias + 2).square().sum() + offset.square().sum()
            of_findings, of_any = losses()
            penalised = len(labels) * (of_findings / scale + of_any) + 0.1 * ridge
            penalised.backward()  # type: ignore[no-untyped-call]
            return penalised

        optimiser.step(closure)  # type: ignore[no-untyped-call]
        with torch.no_grad():
            self.prior_loss.copy_(losses()[0])
            self.coarse_offset.copy_(offset)
            if new_head:
                self.member.head.weight.mul_(0.1)
                self.member.head.bias.zero_()[:-2] = bias[:-1]
            if self.member.spec.dense:
                maps = self.member.pyramid.maps
                assert maps.bias is not None
                maps.weight.mul_(0.1)
                maps.bias.copy_(bias)[:-1] *= 1 - POOLED_SHARE

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        member, settings = self.member, self.training_settings
        features, class_maps, logits, age, abnormal = member(batch["squares"].float())
        offset = batch["coarse"][:, None] * self.coarse_offset

        def of_findings(logits: Tensor) -> Tensor:
            losses = self.finding_loss(logits + offset[:, :-1], batch["labels"], batch["weights"])
            # Focal and ZLPR differ fifty-fold; as shares of the prior's loss they are alike.
            return losses / self.prior_loss

        losses = of_findings(logits)
        losses += settings.age_weight * gaussian_nll(age[:, 0], age[:, 1], batch["ages"])
        if member.spec.dense:
            losses += _POOLED_HEAD_WEIGHT * of_findings(member.pooled_head(features)[0])
            of_any = cross_entropy(abnormal + offset[:, -1:], batch["abnormal"][:, None])
            losses += settings.abnormal_weight * of_any
        hinted = batch["masks"].flatten(2).amax(2) > 0
        hints = mask_hint(class_maps[hinted].float(), batch["masks"][hinted].float())
        return (losses.sum() + settings.box_weight * hints.sum()) / len(losses)
