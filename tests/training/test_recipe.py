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


def test_the_papers_recipe_trains_as_its_notebooks_do():
    notebooks = {224: (8, 25, 256), 260: (6, 25, 288), 300: (4, 15, 328)}
    for member in read_recipe(Path("paper")).members:
        view, training = member.preprocessing, member.training
        resized = round(view.size / view.crop_fraction)
        assert (training.batch_size, training.epochs, resized) == notebooks[view.size]
        changes = training.augmentation
        assert (changes.flip_share, changes.brightness, changes.contrast) == (0.5, 0.1, 0.1)
        assert (training.plateau_patience, training.patience) == (1, 5)


def test_the_shipped_members_were_trained_by_the_shipped_recipes():
    first, bundle = read_recipe(Path("ours")).members, Bundle()
    recipes = {each.name: each for each in (*first, *read_recipe(Path("dense"), first).members)}
    for member in bundle.members:
        recipe = recipes[member.name]
        learned = {"has_abnormal": member.has_abnormal}
        trained = recipe.spec(bundle.finding_names).model_copy(update=learned)
        assert member == recipe.as_served(trained)
        trained_by = bundle.manifest.training["members"][member.name]["recipe"]
        assert Training(**trained_by) == recipe.training


def test_the_frozen_recipe_is_nine_heads_on_rad_dino():
    frozen = read_recipe(Path("frozen")).frozen
    assert (frozen.backbone, frozen.heads) == ("microsoft/rad-dino", 9)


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
        (TRAINING, "either ..members"),
        ('keep = ["b"]\n' + TRAINING + MEMBER, "keeps b, which no earlier bundle has.*--from"),
        (TRAINING + MEMBER + "dense = true", "needs stride = 32"),
        ("epochs 3", "not a recipe"),
    ],
)
def test_a_wrong_recipe_is_told_why(tmp_path, text, cause):
    (path := tmp_path / "r.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause):
        read_recipe(path)
