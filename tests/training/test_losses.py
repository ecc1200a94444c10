import math

import pytest
import torch
from torchvision.ops import sigmoid_focal_loss

from uqcxr.training.losses import FINDING_LOSSES, focal, gaussian_nll, mask_hint, zlpr


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return 3 * torch.randn(8, 14, dtype=torch.float64), (torch.rand(8, 14) < 0.2).double()


def test_focal_equals_torchvisions(batch):
    expected = sigmoid_focal_loss(*batch, alpha=-1, gamma=2).mean(-1)
    torch.testing.assert_close(focal(*batch), expected)


def test_cross_entropy_equals_torchs(batch):
    expected = torch.nn.functional.binary_cross_entropy_with_logits(*batch)
    torch.testing.assert_close(FINDING_LOSSES["cross_entropy"](*batch).mean(), expected)


def test_zlpr_equals_its_formula(batch):
    for loss, logits, labels in zip(zlpr(*batch), *batch, strict=True):
        missed = sum(math.exp(-s) for s in logits[labels == 1])
        invented = sum(math.exp(s) for s in logits[labels == 0])
        assert loss == pytest.approx(math.log(1 + missed) + math.log(1 + invented))


@pytest.mark.parametrize("name", FINDING_LOSSES)
def test_a_soft_label_asks_for_a_finite_logit_on_its_own_side(name):
    logits = torch.linspace(-3, 3, 601, dtype=torch.float64)[:, None]
    losses = FINDING_LOSSES[name](logits, torch.full_like(logits, 0.2))
    assert -3 < logits[losses.argmin()] < -0.5


@pytest.mark.parametrize("name", FINDING_LOSSES)
def test_unlabelled_findings_teach_nothing_and_huge_logits_stay_finite(name):
    logits = torch.tensor([[500.0, -500.0, 1.0], [1.0, 2.0, 3.0]], requires_grad=True)
    labels = torch.tensor([[0, 1, torch.nan], [torch.nan] * 3])
    FINDING_LOSSES[name](logits, labels).sum().backward()
    assert logits.grad.sign().tolist() == [[1, -1, 0], [0, 0, 0]]


def test_age_loss_equals_torchs_and_skips_unknown_ages():
    mean, log_variance = torch.tensor([0.3, 1.0]), torch.tensor([-1.0, 0.5])
    loss = gaussian_nll(mean, log_variance, torch.tensor([0.9, torch.nan]))
    expected = torch.nn.functional.gaussian_nll_loss(
        mean[0], torch.tensor(0.9), log_variance[0].exp()
    )
    assert loss.tolist() == pytest.approx([expected.item(), 0])


@pytest.mark.parametrize("name", FINDING_LOSSES)
def test_a_label_of_no_weight_counts_as_a_missing_one(name, batch):
    logits, labels = batch
    weights = (torch.arange(14) % 3 > 0).double()
    missing = labels.masked_fill(weights == 0, torch.nan)
    loss = FINDING_LOSSES[name]
    torch.testing.assert_close(loss(logits, labels, weights), loss(logits, missing))


def test_the_hint_is_least_for_a_map_that_lights_the_mask():
    mask, maps = torch.zeros(1, 64, 64), torch.zeros(1, 4, 4)
    mask[0, :16, 32:] = 255
    assert mask_hint(maps, mask) == pytest.approx(math.log(16))
    maps[0, 0, 2:] = 50
    assert mask_hint(maps, mask) == pytest.approx(math.log(2))
    assert mask_hint(maps.mT, mask) > 40
