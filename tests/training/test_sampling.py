import numpy as np
import pandas as pd
import pytest

from uqcxr.findings import FINDINGS
from uqcxr.training.prepared import PreparedFilms
from uqcxr.training.recipe import Sampling, Training
from uqcxr.training.sampling import Batches, Share, draw_rates


@pytest.fixture
def films():
    """Each film's pixels are its row. Half have a common finding, and two a rare one."""
    table = pd.DataFrame(0.0, range(200), FINDINGS).assign(
        split="train", age=50, patient=range(200)
    )
    table.loc[:99, "Effusion"] = table.loc[198:, "Hernia"] = 1
    squares = np.arange(200, dtype=np.uint8)[:, None, None].repeat(32, 1).repeat(32, 2)
    return PreparedFilms(table, squares, np.full(200, 64), np.full((200, 14, 4), np.nan, "f"))


def drawn(films, sampling, share=None):
    training = Training(epochs=1, batch_size=20, learning_rate=1, sampling=sampling)
    batches = Batches(films, training, 0, share or Share())
    return [batches[step]["squares"][:, 0, 0, 0].tolist() for step in range(len(batches))]


def test_by_default_an_epoch_sees_each_film_once(films):
    assert sorted(np.ravel(drawn(films, Sampling()))) == list(range(200))


def test_rare_findings_are_drawn_more_often(films):
    sampling = Sampling(rarity_power=0.5, largest_boost=6)
    rates = draw_rates(films, films.rows("train"), sampling)
    assert rates[[0, 199]] / rates[100] == pytest.approx([2**0.5, 6])
    counts = np.bincount(np.ravel(drawn(films, sampling)), minlength=200)
    assert np.abs(counts - rates).max() < 1


def test_a_patient_with_many_films_is_drawn_less_a_film(films):
    films.table.loc[:15, "patient"] = 0
    rates = draw_rates(films, films.rows("train"), Sampling(patient_power=0.25))
    assert rates[0] / rates[100] == pytest.approx(0.5)


def test_processes_share_out_the_same_batch(films):
    halves = [drawn(films, Sampling(), Share(index, 2))[3] for index in range(2)]
    assert sorted(halves[0] + halves[1]) == sorted(drawn(films, Sampling())[3])
