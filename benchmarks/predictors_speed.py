"""One trait at the paper's size, beside the same method in plain libraries, and beside glmnet.

    uv run benchmarks/predictors_speed.py [--fraction 0.1] [--trait pores_score]

The plain version is 100 refits of 100 trees on all CpGs, then 30 trials of each family on 2,000 CpGs in 5
folds. A fraction of its refits and trials is run, and its time scaled up. It selects once, outside the
folds, where ours selects six times. glmnet cross-validates one elastic net on all CpGs, in the same folds.
Each gets one core. The models differ, so agreement means that our test error is no worse than theirs, within
two standard errors; the plain version's error is that of the fraction that ran.
Needs R with glmnet, and 20 GB of memory.
"""

import argparse
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import optuna
import polars as pl
from harness import print_ratio, run_r
from lightgbm import LGBMRegressor
from predictors_data import simulate
from scipy.stats import sem
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import ElasticNet
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from skin_epi_assets.predictors.options import PredictorOptions
from skin_epi_assets.predictors.training import train_predictor
from skin_epi_assets.predictors.tuning import objective
from skin_epi_assets.simulation.size import PAPER
from skin_epi_assets.stats.bootstrap import spearman

REFITS, TRIALS, PANEL = 100, 30, 2000
GLMNET = """
suppressMessages(library(glmnet))
people <- read.csv("training.csv")
read <- function(file, n) {
  values <- readBin(file, "numeric", file.size(file) / 4, size = 4)
  dim(values) <- c(n, length(values) / n)
  values
}
x <- read("training.bin", nrow(people))
seconds <- system.time(fit <- cv.glmnet(x, people$value, alpha = 0.5, foldid = people$fold))[["user.self"]]
cat(seconds, predict(fit, read("test.bin", as.integer(commandArgs(TRUE)[1])), s = "lambda.min"))
"""


def plain_model(family: str, trial: Any) -> Any:
    if family == "elastic_net":
        return ElasticNet(
            alpha=trial.suggest_float("alpha", 3e-3, 3, log=True),
            l1_ratio=trial.suggest_float("l1_ratio", 0.01, 1, log=True),
        )
    if family == "random_forest":
        return RandomForestRegressor(
            n_estimators=trial.suggest_int("n_estimators", 50, 200),
            max_depth=trial.suggest_int("max_depth", 3, 16),
            min_samples_split=trial.suggest_int("min_samples_split", 6, 30),
            max_features=trial.suggest_float("max_features", 0.02, 0.4, log=True),
            random_state=0,
        )
    if family == "lightgbm":
        return LGBMRegressor(
            learning_rate=trial.suggest_float("learning_rate", 0.03, 0.2, log=True),
            num_leaves=trial.suggest_int("num_leaves", 4, 31),
            max_depth=trial.suggest_int("max_depth", 2, 8),
            colsample_bytree=trial.suggest_float("feature_fraction", 0.1, 1),
            subsample=trial.suggest_float("bagging_fraction", 0.5, 1),
            subsample_freq=1,
            reg_alpha=trial.suggest_float("lambda_l1", 1e-3, 1, log=True),
            reg_lambda=trial.suggest_float("lambda_l2", 0.1, 30, log=True),
            n_jobs=1,
            verbosity=-1,
        )
    return MLPRegressor(
        hidden_layer_sizes=[trial.suggest_int("nodes", 16, 64)] * trial.suggest_int("layers", 1, 3),
        activation=trial.suggest_categorical("activation", ["relu", "tanh"]),
        learning_rate_init=trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
        batch_size=trial.suggest_int("batch_size", 32, 128),
        random_state=0,
    )


def plain_selection(x: np.ndarray, y: np.ndarray, refits: int) -> np.ndarray:
    importance = np.zeros(x.shape[1])
    for seed in range(refits):
        forest = RandomForestRegressor(100, max_features="sqrt", min_samples_leaf=5, random_state=seed)
        importance += forest.fit(x, y).feature_importances_
    return np.argsort(-importance)[:PANEL]


def plain_tuning(x: np.ndarray, y: np.ndarray, folds: np.ndarray, trials: int) -> Any:
    studies = {}
    for family in ("elastic_net", "random_forest", "lightgbm", "mlp"):
        study = studies[family] = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        for _ in range(trials):
            trial = study.ask()
            predicted = cross_val_predict(plain_model(family, trial), x, y, cv=PredefinedSplit(folds))
            study.tell(trial, objective(y, predicted))
    family = min(studies, key=lambda name: studies[name].best_value)
    return plain_model(family, studies[family].best_trial)


def run_glmnet(betas: np.ndarray, training: pl.DataFrame, test: pl.DataFrame) -> tuple[float, np.ndarray]:
    """Its user CPU seconds, and its predictions for the test people."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        training.select("value", fold=pl.col("fold").rank("dense")).write_csv(folder / "training.csv")
        for file, people in (("training.bin", training), ("test.bin", test)):
            betas.take(people["column"].to_numpy(), axis=1).tofile(folder / file)
        seconds, *predicted = run_r(GLMNET, folder, test.height)
    return seconds, np.array(predicted)


def check_accuracy(observed: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> None:
    gaps = np.abs(ours - observed) - np.abs(theirs - observed)
    print(
        f"  its test MAE {np.abs(theirs - observed).mean():.3f}, rho {spearman(observed, theirs):.3f}; "
        f"ours less its MAE {gaps.mean():.3f} (SE {sem(gaps):.3f}, {len(gaps)} people)"
    )
    assert gaps.mean() < 2 * sem(gaps)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--fraction", type=float, default=0.1)
    parser.add_argument("--trait", default="pores_score")
    arguments = parser.parse_args()
    study = simulate(PAPER, seed=0)
    samples = study.samples(arguments.trait)
    training, test = samples.filter(split="train"), samples.filter(split="test")
    print(f"{arguments.trait}: {training.height} training people x {len(study.cpgs):,} CpGs")

    start = time.process_time()
    trained = train_predictor(study.betas, study.cpgs, samples, arguments.trait, PredictorOptions(), seed=0)
    ours = time.process_time() - start
    metrics = trained.tables["metrics"].row(0, named=True)
    print(f"ours: {ours:.1f} s, test MAE {metrics['mae']:.3f}, rho {metrics['spearman']:.3f}", flush=True)

    refits, trials = (max(1, round(arguments.fraction * whole)) for whole in (REFITS, TRIALS))
    x, values = study.betas.take(training["column"].to_numpy(), axis=1).T, training["value"].to_numpy()
    y = (values - values.mean()) / values.std()
    start = time.process_time()
    panel = plain_selection(x, y, refits)
    selection = (time.process_time() - start) * REFITS / refits
    centre, scale = x[:, panel].mean(axis=0), x[:, panel].std(axis=0)
    z = (x[:, panel] - centre) / scale
    start = time.process_time()
    model = plain_tuning(z, y, training["fold"].to_numpy(), trials)
    tuning = (time.process_time() - start) * TRIALS / trials
    test_z = (study.betas[np.ix_(panel, test["column"].to_numpy())].T - centre) / scale
    predicted = values.mean() + values.std() * model.fit(z, y).predict(test_z)
    observed = test["value"].to_numpy()
    our_predicted = trained.tables["predictions"].filter(basis="test")["value"].to_numpy()
    peer = f"scikit-learn, LightGBM and Optuna, scaled from {refits} refits and {trials} trials,"
    print_ratio("One predictor", ours, peer, selection + tuning, 10)
    check_accuracy(observed, our_predicted, predicted)

    del x
    seconds, predicted = run_glmnet(study.betas, training, test)
    print_ratio("One predictor", ours, "cv.glmnet", seconds, 2)
    check_accuracy(observed, our_predicted, predicted)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
