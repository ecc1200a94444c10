import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.generated import parts
from uqcxr.findings import NIH_NAMES
from uqcxr.training.prepared import MASK_SIDE, PreparedFilms
from uqcxr.training.recipe import Sampling, Training
from uqcxr.training.sampling import Batches, Share, draw_rates
from uqcxr.training.targets import Targets

MASS, NODULE = NIH_NAMES.index("Mass"), NIH_NAMES.index("Nodule")


@pytest.fixture
def films(tmp_path):
    """Each film's pixels are its row. Half have a common finding, and two a rare one."""
    table = pd.DataFrame(0.0, range(200), NIH_NAMES).assign(
        split="train", age=50, patient=range(200)
    )
    table.loc[:99, "Effusion"] = table.loc[198:, "Hernia"] = 1
    record = [("square", "u1", (96, 96)), ("lungs", "u1", (MASK_SIDE,) * 2), ("side", "i4")]
    lungs = np.select(parts(MASK_SIDE)[:2], [1, 2])
    np.save(tmp_path / "films.npy", np.array([(row, lungs, 256) for row in range(200)], record))
    return PreparedFilms(table, NIH_NAMES, tmp_path / "films.npy", {})


def targets(films, **changes):
    return replace(Targets(films.labels, np.ones(200, "f4"), np.zeros(200, bool)), **changes)


def batches(films, share=None, unusable=(), **settings):
    training = Training(epochs=1, batch_size=20, learning_rate=1, **settings)
    given = targets(films, unusable=np.isin(range(200), unusable))
    return Batches(films, given, training, 0, share or Share())


def drawn(batches):
    return [batches[step]["squares"][:, 0, 0, 0].tolist() for step in range(len(batches))]


def rates(films, given=None, **settings):
    return draw_rates(films, given or targets(films), films.rows("train"), Sampling(**settings))


def test_by_default_an_epoch_sees_each_usable_film_once(films):
    assert sorted(np.ravel(drawn(batches(films, unusable=range(20))))) == list(range(20, 200))


def test_rare_findings_are_drawn_more_often(films):
    sampling = {"rarity_power": 0.5, "largest_boost": 6}
    expected = rates(films, **sampling)
    assert expected[[0, 199]] / expected[100] == pytest.approx([2**0.5, 6])
    counts = np.bincount(np.ravel(drawn(batches(films, sampling=sampling))), minlength=200)
    assert np.abs(counts - expected).max() < 1


def test_crowded_patients_and_normal_films_are_drawn_less_and_boxed_ones_more(films):
    films.table.loc[:15, "patient"] = 0
    films.boxes[20] = []
    normal = targets(films, abnormal=np.float32(np.arange(200) != 30))
    got = rates(films, normal, patient_power=0.25, boxed_factor=2.5, normal_factor=0.3)
    assert got[[0, 20, 30]] / got[100] == pytest.approx([0.5, 2.5, 0.3])


def test_processes_share_out_the_same_batch(films):
    halves = [drawn(batches(films, Share(index, 2)))[3] for index in range(2)]
    assert sorted(halves[0] + halves[1]) == sorted(drawn(batches(films))[3])


def test_a_loaders_worker_is_not_sent_the_films(films):
    original = batches(films)
    expected = drawn(original)
    sent = pickle.dumps(original)
    assert len(sent) < films.squares.nbytes / 20
    assert drawn(pickle.loads(sent)) == expected


def test_a_synthetic_lesion_comes_with_its_label_and_spares_boxed_films_and_real_lesions(films):
    films.table.loc[:49, "Nodule"] = 1
    films.boxes.update({row: [(0, np.float32([0.25, 0.5, 0.75, 1]))] for row in range(50, 60)})
    every = batches(films, lesions={"mass_share": 1})
    for batch in map(every.__getitem__, range(3)):
        for index, square in enumerate(batch["squares"][:, 0].numpy()):
            row = square[0, 0]
            labels, weights, masks = (batch[name][index] for name in ("labels", "weights", "masks"))
            assert (labels[MASS] == 1) == masks[MASS].any() == (square != row).any() == (row >= 60)
            assert labels[NODULE].isnan() == batch["abnormal"][index].isnan() == (row >= 60)
            assert weights[MASS] == pytest.approx(0.35 if row >= 60 else 1)
            assert masks[0, 32:, 16:48].all() == masks[0].any() == (50 <= row < 60)
