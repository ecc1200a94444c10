"""Gradient-boosted trees of depth two, fitted by scikit-learn and kept as plain numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcxr.uncertainty.stored import Array, Floats, Stored

_ROUNDS = 30
_LEARNING_RATE = 0.15


class BoostedTrees(Stored):
    """A classifier. A tree's three splits are its root, then its left and right child."""

    classes: tuple[int, ...]
    votes_for: tuple[int, ...]
    """(tree,): the class to whose score each tree adds."""
    features: Array
    """(tree, 3)."""
    thresholds: Array
    """(tree, 3): a value above goes right. NaN where the tree does not split."""
    leaves: Array
    """(tree, 4), from left to right."""

    def predict(self, rows: Floats) -> NDArray[np.intp]:
        """Return the likeliest class of each row, (film, feature)."""
        right = rows[:, self.features.astype(np.intp)] > self.thresholds
        leaf = np.where(right[..., 0], 2 + right[..., 2], right[..., 1])
        votes = self.leaves[np.arange(len(self.leaves)), leaf]
        scores = votes @ np.equal.outer(self.votes_for, self.classes)
        likeliest: NDArray[np.intp] = np.array(self.classes)[scores.argmax(1)]
        return likeliest


def fit_trees(rows: Floats, classes: NDArray[np.intp], weights: Floats) -> BoostedTrees:
    """Fit a classifier to rows, (film, feature), of at least two classes."""
    return export_trees(boost(rows, classes, weights))


def boost(rows: Floats, classes: NDArray[np.intp], weights: Floats) -> Any:
    from sklearn.ensemble import GradientBoostingClassifier  # Too slow to import for analysis.

    return GradientBoostingClassifier(
        init="zero",
        n_estimators=_ROUNDS,
        learning_rate=_LEARNING_RATE,
        max_depth=2,
        min_samples_leaf=10,
        random_state=0,
    ).fit(rows, classes, sample_weight=weights)


def export_trees(model: Any) -> BoostedTrees:
    """Copy a fitted GradientBoostingClassifier, padding each tree to full depth."""
    features, thresholds, leaves = [], [], []
    for estimator in model.estimators_.ravel():
        tree = estimator.tree_
        is_leaf = tree.children_left < 0
        children = np.where(
            is_leaf, np.arange(tree.node_count), [tree.children_left, tree.children_right]
        ).T
        splits = [0, *children[0]]
        features.append(np.where(is_leaf, 0, tree.feature)[splits])
        thresholds.append(np.where(is_leaf, np.nan, tree.threshold)[splits])
        leaves.append(tree.value[children[children[0]].ravel(), 0, 0] * model.learning_rate)
    rounds, trees_a_round = model.estimators_.shape
    classes = model.classes_.tolist()
    return BoostedTrees(
        classes=classes,
        # With two classes, a round has one tree, for the second.
        votes_for=classes[-trees_a_round:] * rounds,
        features=np.array(features),
        thresholds=np.round(thresholds, 5),
        leaves=np.round(leaves, 5),
    )
