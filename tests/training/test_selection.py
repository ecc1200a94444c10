import numpy as np
import pytest

from tests.models.untrained import bundle_of, untrained
from tests.uncertainty.simulated import simulated_outputs
from uqcxr.errors import BundleError, TrainingError
from uqcxr.models.spec import MemberSpec
from uqcxr.training.pooling import pool_members
from uqcxr.training.selection import select_members


def pool(*backbones):
    return [MemberSpec(name=f"m{i}", backbone=each) for i, each in enumerate(backbones)]


@pytest.fixture
def val():
    """The third member guesses."""
    outputs = simulated_outputs(1500, members=4)
    outputs.logits[2] = np.random.default_rng(0).permutation(outputs.logits[2])
    return outputs


def test_the_member_that_guesses_is_dropped(val):
    selection = select_members(pool("a", "a", "a", "a"), val, 3)
    assert selection.dropped == ["m2"]
    assert selection.member_aurocs["m2"] < 0.55 < selection.pool_auroc


def test_the_last_of_an_architecture_stays(val):
    assert "m2" in select_members(pool("a", "a", "b", "a"), val, 2).chosen


def test_a_member_that_another_went_on_from_goes_first(val):
    assert select_members(pool("a", "a", "a", "a"), val, 2, {"m0"}).dropped == ["m0", "m2"]


def test_a_pool_too_small_says_so(val):
    with pytest.raises(TrainingError, match="4 members, fewer than the 9"):
        select_members(pool("a", "a", "a", "a"), val, 9)


def test_pooling_keeps_the_weights_and_refuses_namesakes(tmp_path):
    first, second = (bundle_of(tmp_path / name, untrained(name)) for name in "ab")
    pooled = pool_members([first, second], tmp_path / "pool", names=["b"])
    assert list(map(pooled.member_id, pooled.members)) == [second.member_id(second.members[0])]
    with pytest.raises(BundleError, match="named a"):
        pool_members([first, first], tmp_path / "twice")
