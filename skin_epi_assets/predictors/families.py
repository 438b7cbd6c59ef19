"""Stage two's model families: what Optuna may try for each, and how it is fitted.

A family is built once for each fold's training samples, and keeps what its trials can share. The trait is
standardised, so one search space serves every trait.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import lightgbm
import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from scipy import linalg
from sklearn.linear_model import enet_path
from sklearn.neural_network import MLPRegressor

from skin_epi_assets.predictors.forest import ForestShape, grow_forest, to_bins
from skin_epi_assets.predictors.regressors import Linear, Network, Regressor, Trees

Parameters = dict[str, Any]


class Family(ABC):
    space: ClassVar[dict[str, BaseDistribution]]
    # Tried first, so that a search of a few trials starts from sound values.
    starts: ClassVar[list[Parameters]]

    def __init__(self, inputs: np.ndarray, y: np.ndarray) -> None:
        self.inputs, self.y = inputs, y

    @abstractmethod
    def fit(self, parameters: Parameters, seed: int) -> Regressor: ...


class Ridge(Family):
    """Ridge on all CpGs, in its dual form: the inputs are inner products with the training samples."""

    space: ClassVar = {"penalty": FloatDistribution(1e-3, 100, log=True)}
    starts: ClassVar = [{"penalty": penalty} for penalty in (0.1, 1.0, 0.01, 10.0)]

    def __init__(self, inputs: np.ndarray, y: np.ndarray) -> None:
        super().__init__(inputs, y)
        self._means = inputs.mean(axis=0)
        self._centred = inputs - self._means - self._means[:, None] + self._means.mean()
        self._mean_eigenvalue = max(np.trace(self._centred) / len(y), 1e-3)

    def fit(self, parameters: Parameters, seed: int) -> Linear:
        # A Cholesky factor for each trial costs less than one eigendecomposition for all.
        ridged = self._centred.copy()
        ridged[np.diag_indices_from(ridged)] += parameters["penalty"] * self._mean_eigenvalue
        weights = linalg.cho_solve(linalg.cho_factor(ridged.T, overwrite_a=True), self.y - self.y.mean())
        weights -= weights.mean()
        return Linear(weights, np.array(self.y.mean() - self._means @ weights))


class ElasticNet(Family):
    space: ClassVar = {
        "alpha": FloatDistribution(3e-3, 3, log=True),
        "l1_ratio": FloatDistribution(0.01, 1, log=True),
    }
    starts: ClassVar = [
        {"alpha": 0.1, "l1_ratio": 0.1},
        {"alpha": 0.03, "l1_ratio": 0.5},
        {"alpha": 1.0, "l1_ratio": 0.03},
    ]

    def fit(self, parameters: Parameters, seed: int) -> Linear:
        centre = self.inputs.mean(axis=0, dtype=np.float64)
        weights = enet_path(
            np.asfortranarray(self.inputs - centre),
            self.y - self.y.mean(),
            l1_ratio=parameters["l1_ratio"],
            alphas=[parameters["alpha"]],
            precompute=False,
            # Correlated CpGs make descent in a fixed order crawl.
            selection="random",
            random_state=seed,
            tol=1e-3,
            max_iter=300,
        )[1][:, 0]
        return Linear(weights, np.array(self.y.mean() - centre @ weights))


class RandomForest(Family):
    space: ClassVar = {
        "n_estimators": IntDistribution(50, 200, step=50),
        "max_depth": IntDistribution(3, 16),
        "min_samples_split": IntDistribution(6, 30, log=True),
        "max_features": FloatDistribution(0.02, 0.4, log=True),
    }
    starts: ClassVar = [{"n_estimators": 100, "max_depth": 12, "min_samples_split": 6, "max_features": 0.15}]

    def __init__(self, inputs: np.ndarray, y: np.ndarray) -> None:
        super().__init__(inputs, y)
        self._bins = to_bins(inputs)

    def fit(self, parameters: Parameters, seed: int) -> Trees:
        shape = ForestShape(
            trees=parameters["n_estimators"],
            candidates=max(1, round(parameters["max_features"] * len(self._bins))),
            min_leaf=3,
            min_split=parameters["min_samples_split"],
            max_depth=parameters["max_depth"],
        )
        return grow_forest(self._bins, self.y, shape, seed)[0]


class LightGbm(Family):
    space: ClassVar = {
        "learning_rate": FloatDistribution(0.03, 0.2, log=True),
        "num_leaves": IntDistribution(3, 16, log=True),
        "max_depth": IntDistribution(2, 6),
        "feature_fraction": FloatDistribution(0.05, 0.4, log=True),
        "bagging_fraction": FloatDistribution(0.5, 1),
        "lambda_l1": FloatDistribution(1e-3, 1, log=True),
        "lambda_l2": FloatDistribution(0.1, 30, log=True),
    }
    starts: ClassVar = [
        {
            "learning_rate": 0.05,
            "num_leaves": 6,
            "max_depth": 4,
            "feature_fraction": 0.15,
            "bagging_fraction": 0.7,
            "lambda_l1": 0.01,
            "lambda_l2": 1.0,
        }
    ]

    def __init__(self, inputs: np.ndarray, y: np.ndarray) -> None:
        super().__init__(inputs, y)
        self._fixed = {
            "max_bin": 31,
            "min_data_in_bin": 1,
            "min_data_in_leaf": int(np.clip(len(y) // 15, 2, 10)),
            "feature_pre_filter": False,
            "bagging_freq": 1,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": 1,
            "verbosity": -1,
        }
        self._dataset = lightgbm.Dataset(inputs, y, params=self._fixed).construct()

    def fit(self, parameters: Parameters, seed: int) -> Trees:
        return booster_trees(self.boost(parameters, seed))

    def boost(self, parameters: Parameters, seed: int) -> lightgbm.Booster:
        rounds = min(round(15 / parameters["learning_rate"]), 50 + len(self.y))
        settings = self._fixed | parameters | {"seed": seed}
        return lightgbm.train(settings, self._dataset, rounds, keep_training_booster=True)


def booster_trees(booster: lightgbm.Booster) -> Trees:
    """Read LightGBM's text format, in which a negative child ~i is leaf i."""
    roots, columns, thresholds, children = [], [], [], []
    values: list[float] = []
    for block in booster.model_to_string().split("end of trees")[0].split("\nTree=")[1:]:
        tree = {key: text.split() for key, _, text in (line.partition("=") for line in block.splitlines())}
        root, n_splits, n_leaves = len(values), len(tree["threshold"]), len(tree["leaf_value"])
        roots.append(root)
        columns += [*map(int, tree["split_feature"]), *[0] * n_leaves]
        thresholds += [*map(float, tree["threshold"]), *[0.0] * n_leaves]
        values += map(float, tree["internal_value"] + tree["leaf_value"])
        for pair in zip(map(int, tree["left_child"]), map(int, tree["right_child"]), strict=True):
            children.append([root + (child if child >= 0 else n_splits + ~child) for child in pair])
        children += [[leaf, leaf] for leaf in range(root + n_splits, len(values))]
    return Trees(
        np.array(roots, np.int32),
        np.array(columns, np.int32),
        np.array(thresholds),
        np.array(children, np.int32),
        np.array(values),
    )


class Perceptron(Family):
    space: ClassVar = {
        "hidden_layers": IntDistribution(1, 3),
        "nodes_per_layer": IntDistribution(16, 64, step=16),
        "activation": CategoricalDistribution(["relu", "tanh"]),
        "learning_rate": FloatDistribution(1e-3, 1e-2, log=True),
        "batch_size": IntDistribution(32, 128, step=32),
        "weight_decay": FloatDistribution(3e-3, 0.3, log=True),
    }
    starts: ClassVar = [
        {
            "hidden_layers": 1,
            "nodes_per_layer": 32,
            "activation": "relu",
            "learning_rate": 3e-3,
            "batch_size": 128,
            "weight_decay": 0.05,
        }
    ]

    def fit(self, parameters: Parameters, seed: int) -> Network:
        batch_size = min(parameters["batch_size"], len(self.y))
        steps = min(300, 100 + len(self.y))
        epochs = -(-steps * batch_size // len(self.y))
        # Hundreds of correlated inputs at full size make the first layer's steps far too large.
        shrink = np.float32(min(1, 4 / np.sqrt(self.inputs.shape[1])))
        network = MLPRegressor(
            hidden_layer_sizes=(parameters["nodes_per_layer"],) * parameters["hidden_layers"],
            activation=parameters["activation"],
            learning_rate_init=parameters["learning_rate"],
            batch_size=batch_size,
            # scikit-learn divides its penalty by the batch size.
            alpha=parameters["weight_decay"] * batch_size * float(shrink) ** 2,
            max_iter=epochs,
            random_state=seed,
        ).fit(np.ascontiguousarray(self.inputs * shrink), (self.y - self.y.mean()).astype(np.float32))
        network.coefs_[0] *= shrink
        network.intercepts_[-1] += self.y.mean()
        return Network.of(network.coefs_, network.intercepts_, parameters["activation"])


FAMILIES: dict[str, type[Family]] = {
    "ridge": Ridge,
    "elastic_net": ElasticNet,
    "random_forest": RandomForest,
    "lightgbm": LightGbm,
    "mlp": Perceptron,
}
