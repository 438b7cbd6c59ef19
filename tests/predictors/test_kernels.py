"""Each kernel against an independent implementation."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge as PlainRidge
from sklearn.neural_network import MLPRegressor

from skin_epi_assets.predictors.choice import blend_weights
from skin_epi_assets.predictors.families import LightGbm, Ridge, booster_trees
from skin_epi_assets.predictors.forest import ForestShape, grow_forest, to_bins
from skin_epi_assets.predictors.intervals import fit_intervals
from skin_epi_assets.predictors.matrix import scan
from skin_epi_assets.predictors.norms import fit_profile_norm
from skin_epi_assets.predictors.regressors import Network
from skin_epi_assets.predictors.screening import Screen
from skin_epi_assets.predictors.selection import Labels, _pass_screen, noise_floor


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    z = rng.standard_normal((300, 12)).astype(np.float32)
    return z, 2 * z[:, 0] + z[:, 1] ** 2 + z[:, 2] + 0.3 * rng.standard_normal(300)


def test_the_forest_agrees_with_scikit_learn_on_the_same_bins(problem):
    z, y = problem
    trees, importance = grow_forest(to_bins(z[:200]), y[:200], ForestShape(400, 4, min_leaf=1), seed=0)
    plain = RandomForestRegressor(400, max_features=4, random_state=0).fit(to_bins(z[:200]).T, y[:200])
    np.testing.assert_allclose(importance, plain.feature_importances_, atol=0.02)
    assert np.abs(trees.predict(z[200:]) - plain.predict(to_bins(z[200:]).T)).mean() < 0.07 * y.std()


def test_a_value_on_a_bin_edge_goes_the_way_it_was_trained():
    z = np.repeat([[0.25], [0.26]], 30, axis=0).astype(np.float32)
    y = np.repeat([0.0, 1.0], 30)
    np.testing.assert_allclose(
        grow_forest(to_bins(z), y, ForestShape(5, 1, 1), 0)[0].predict(z), y, atol=1e-12
    )


@pytest.mark.parametrize("is_constant", [False, True])
def test_exported_boosting_equals_lightgbm(problem, is_constant):
    z, y = problem
    booster = LightGbm(z[:200], 5 + y[:200] * (not is_constant)).boost(LightGbm.starts[0], seed=0)
    np.testing.assert_allclose(booster_trees(booster).predict(z), booster.predict(z), atol=1e-10)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_an_exported_network_equals_scikit_learn(problem, activation):
    z, y = problem
    plain = MLPRegressor(hidden_layer_sizes=(8, 5), activation=activation, max_iter=5, random_state=0).fit(
        z, y
    )
    network = Network.of(plain.coefs_, plain.intercepts_, activation)
    np.testing.assert_allclose(network.predict(z), plain.predict(z), atol=1e-5)


def test_the_scan_and_dual_ridge_equal_plain_ridge_on_imputed_betas(invent):
    cohort = invent(n=60, n_cpgs=2500)
    y, betas = cohort.samples["value"].to_numpy(), cohort.betas.T.astype(float)
    z = np.nan_to_num((betas - np.nanmedian(betas, axis=0)) / np.nanstd(betas, axis=0))
    with ThreadPoolExecutor(2) as pool:
        screen = Screen(60, [(np.arange(60), y)])
        matrix, _, gram = scan(cohort.betas, np.arange(60), np.ones(2500, bool), screen, pool, with_gram=True)
        dual = Ridge(gram[:40, :40], y[:40]).fit({"penalty": 0.5}, seed=0)
        weights = matrix.weigh(np.pad(dual.weights, (0, 20))[None], pool)[0]
    plain = PlainRidge(alpha=0.5 * z[:40].var(axis=0).sum()).fit(z[:40], y[:40])
    np.testing.assert_allclose(weights, plain.coef_, atol=1e-6)
    np.testing.assert_allclose(dual.predict(gram[40:, :40]), plain.predict(z[40:]), atol=1e-4)


def test_the_screen_equals_explicit_correlations_on_its_own_rows(problem):
    z, y = problem
    rows = np.arange(50, 250)

    def bend(values):
        return values**2 - np.polyval(np.polyfit(values, values**2, 1), values)

    expected = [
        max(np.corrcoef(*pair)[0, 1] ** 2 for pair in ((x, y[rows]), (x, bend(y[rows])), (bend(x), y[rows])))
        for x in z[rows].T.astype(float)
    ]
    np.testing.assert_allclose(Screen(300, [(rows, y[rows])])(z)[0], expected, rtol=5e-3)


def test_the_noise_floor_is_the_lowest_cut_that_holds_the_rate():
    real = np.arange(1.0, 31)
    # Above 0 there are 30 real and 4 copies; above 5.5, 25 and 1, and (1 + 1) / 25 is the first under 0.1.
    assert noise_floor(real, np.array([2.5, 3.5, 5.5, 20.5]), 0.1) == 5.5
    assert noise_floor(real[:9], np.array([0.5]), 0.1) == 9


def test_copies_are_shuffled_by_whole_people():
    people = np.random.default_rng(0).permutation(np.repeat(np.arange(40), [1, 2, 3, 2] * 10))
    shuffle = Labels.of(np.arange(80), np.zeros(80), people, seed=0).shuffle
    assert sorted(shuffle) == list(range(80))
    assert len(set(zip(people, people[shuffle], strict=True))) == 40
    assert (people != people[shuffle]).mean() > 0.7


def test_the_blend_drops_a_useless_member_and_undoes_shrinkage():
    y, noise, other = np.random.default_rng(0).standard_normal((3, 2000))
    weights = blend_weights(np.column_stack([0.5 * y + 0.05 * noise, other]), y, 2000)
    assert weights.tolist() == [pytest.approx(2, abs=0.1), 0]


@pytest.mark.parametrize("n", [9, 30, 500])
def test_intervals_cover_new_samples_when_error_grows_with_age(n):
    rng = np.random.default_rng(0)

    def draw(size):
        predicted = rng.uniform(18, 80, size)
        return predicted + rng.normal(0, predicted / 15), predicted

    covered = []
    for _ in range(200):
        observed, predicted = draw(600)
        is_inside = np.abs(observed - predicted) <= fit_intervals(*draw(n)).half_width(predicted)
        covered.append(
            [is_inside.mean(), is_inside[predicted < 40].mean(), is_inside[predicted >= 60].mean()]
        )
    overall, *by_age = np.mean(covered, axis=0)
    assert overall == pytest.approx(0.9, abs=0.02)
    if n == 500:
        np.testing.assert_allclose(by_age, 0.9, atol=0.035)


@pytest.mark.parametrize(("n_samples", "n_cpgs", "n_axes"), [(60, 200, 6), (200, 60, 10), (40, 3, 0)])
def test_a_profiles_axes_are_its_principal_components(n_samples, n_cpgs, n_axes):
    z = np.random.default_rng(0).standard_normal((n_samples, n_cpgs)).astype(np.float32)
    norm = fit_profile_norm(z, np.arange(n_cpgs), np.arange(n_samples) % 5, n_samples)
    components = PCA(svd_solver="full").fit(z.astype(float)).components_[:n_axes]
    np.testing.assert_allclose(np.abs(norm.axes @ components.T), np.eye(n_axes), atol=1e-4)


@pytest.mark.parametrize("keep", [1, 7, 49])
def test_the_screen_keeps_the_best_scores_and_the_first_of_equals(keep):
    scores = np.random.default_rng(0).integers(0, 6, (2, 50)).astype(np.float32)
    best = np.sort(np.argsort(-scores, axis=None, kind="stable")[: 2 * keep])
    real, copies = _pass_screen(scores, np.arange(50), keep)
    assert [*real, *(copies + 50)] == best.tolist()
