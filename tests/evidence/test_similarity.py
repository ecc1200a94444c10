import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from tests.evidence.made_up import own_tables, source_of
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import similarity
from uqcxr.evidence.filters import Filters, film_token, matching


def test_similar_films_are_the_nearest_by_features_and_can_be_filtered(source):
    nearest = (
        NearestNeighbors(n_neighbors=30).fit(source.features).kneighbors(source.features[[7]])[1][0]
    )
    like = film_token(source, 7)
    assert matching(source, Filters(like=like)).index[:30].tolist() == nearest.tolist()
    women = [row for row in nearest if source.films["sex"][row] == "F"]
    assert matching(source, Filters(like=like, sex="F")).index[: len(women)].tolist() == women
    with pytest.raises(MissingEvidenceError, match="not in this source"):
        matching(source.external[0], Filters(like=like))


def test_without_features_the_probabilities_stand_in():
    predictions, labels = own_tables(100)
    predictions.iloc[3, 1:] = predictions.iloc[40, 1:]
    source = source_of(predictions, labels)
    assert similarity.basis(source) == "probabilities"
    assert matching(source, Filters(like=film_token(source, 40))).index[:2].tolist() == [40, 3]


def test_the_map_is_the_first_two_principal_components(source):
    oracle, (plane, share) = PCA(2).fit(source.features), similarity.plane(source)
    assert np.abs(plane) == pytest.approx(np.abs(oracle.transform(source.features)), abs=1e-3)
    assert share == pytest.approx(oracle.explained_variance_ratio_.sum(), abs=1e-5)
