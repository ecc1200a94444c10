from collections import Counter
from pathlib import Path

import pytest

from uqcxr.bundle import Bundle
from uqcxr.errors import TrainingError
from uqcxr.training.recipe import Training, read_recipe

MEMBER = '[[members]]\nname = "a"\nbackbone = "resnet18"\nloss = "focal"\nseed = 1\n'
TRAINING = "[defaults.training]\nepochs = 2\nlearning_rate = 0.1\n"


def test_the_papers_recipe_is_its_pool_of_fourteen():
    recipe = read_recipe(Path("paper"))
    assert Counter((m.architecture, m.loss, m.preprocessing.size) for m in recipe.members) == {
        ("densenet121", "focal", 224): 4,
        ("densenet121", "zlpr", 224): 4,
        ("densenet121+cbam", "focal", 224): 1,
        ("efficientnet_b2", "focal", 260): 3,
        ("efficientnet_b3", "focal", 300): 2,
    }
    assert (recipe.splitting.test_share, recipe.splitting.val_share) == (0.02, 0.052)


def test_the_shipped_members_were_trained_by_the_shipped_recipe():
    recipes, bundle = {m.name: m for m in read_recipe(Path("ours")).members}, Bundle()
    for member in bundle.members:
        assert member == recipes[member.name].spec
        trained_by = bundle.manifest.training["members"][member.name]["recipe"]
        assert Training(**trained_by) == recipes[member.name].training


def test_a_member_overrides_its_family_and_that_the_defaults(tmp_path):
    family = "[families.f]\ntraining.epochs = 3\ntraining.batch_size = 4\n"
    (path := tmp_path / "r.toml").write_text(
        f'{TRAINING}{family}{MEMBER}family = "f"\ntraining.epochs = 5\n'
    )
    training = read_recipe(path).members[0].training
    assert (training.epochs, training.batch_size, training.learning_rate) == (5, 4, 0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TRAINING + MEMBER + "training.epoch = 3", "training.epoch: Extra"),
        (TRAINING + MEMBER + 'family = "lost"', "no family 'lost'"),
        (TRAINING + MEMBER + MEMBER, "more than one member named a"),
        (TRAINING + MEMBER + 'training.start_from = "a"', "an earlier member"),
        (TRAINING + MEMBER + 'training.teachers = ["a"]', "teachers of a must be earlier"),
        (TRAINING, "members"),
        ("epochs 3", "not a recipe"),
    ],
)
def test_a_wrong_recipe_is_told_why(tmp_path, text, cause):
    (path := tmp_path / "r.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause):
        read_recipe(path)
