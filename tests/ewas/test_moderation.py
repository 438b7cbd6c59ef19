from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skin_epi_assets.errors import CannotAnalyse
from skin_epi_assets.ewas.design import build_design
from skin_epi_assets.ewas.linear_models import LinearModels
from skin_epi_assets.ewas.moderation import moderate

FIXTURES = Path(__file__).parent / "fixtures"
INPUT = pl.read_csv(FIXTURES / "limma_input.csv")
N = INPUT.height
VALUES = INPUT.select("^cpg.*$").cast(pl.Float64).to_numpy()


def analyse(values, covariates=("sex", "chip", "first", "second", "third"), **options):
    design = build_design(INPUT, range(N), "trait", covariates)
    return moderate(LinearModels([design]).fit(values, **options)[0])


@pytest.mark.parametrize(("case", "drop_incomplete"), [("masked", False), ("complete", True)])
def test_matches_limma(case, drop_incomplete):
    expected = pl.read_csv(FIXTURES / f"limma_{case}.csv")
    result = analyse(VALUES, drop_incomplete=drop_incomplete)
    assert result.table["n"].to_list() == np.isfinite(VALUES).sum(axis=0).tolist()
    assert result.table["t"].count() == expected["t"].count()
    assert result.df_prior == pytest.approx(expected["df_prior"][0], rel=1e-10)
    assert result.s2_prior == pytest.approx(expected["s2_prior"][0], rel=1e-10)
    for name in expected.drop("row", "df_prior", "s2_prior").columns:
        assert_allclose(
            result.table[name][expected["row"]], expected[name], rtol=1e-9, atol=1e-11, err_msg=name
        )


def test_what_is_not_estimable_is_null():
    table = analyse(VALUES).table
    assert table.row(0) == (0, *[None] * 10)
    assert table.schema["n"] == pl.Int32
    assert_allclose(table["t"] * table["standard_error"], table["log_fc"])


@pytest.mark.parametrize("n_cpgs", [39, 40])
def test_lambda_is_the_median_chi_square_over_its_null_median(n_cpgs):
    result = analyse(VALUES[:, :n_cpgs])
    chi_square = stats.chi2.isf(result.table["p_value"].drop_nulls(), 1)
    assert result.inflation == pytest.approx(np.median(chi_square) / 0.454936423119572, rel=1e-12)


def test_null_data_give_the_true_prior_and_uniform_p_values():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(N, 40_000)) * np.sqrt(0.2 * 6 / rng.chisquare(6, 40_000))
    values[rng.random(values.shape) < 0.05] = np.nan
    result = analyse(values)
    assert (result.df_prior, result.s2_prior, result.inflation) == pytest.approx((6, 0.2, 1), rel=0.04)
    assert stats.kstest(result.table["p_value"], "uniform").pvalue > 0.01


def test_equal_variances_give_an_infinite_prior():
    result = analyse(VALUES[:, [-1]] + np.arange(5), covariates=[])
    ordinary = stats.linregress(INPUT["trait"], VALUES[:, -1])
    assert result.df_prior == np.inf
    assert_allclose(result.table["standard_error"], ordinary.stderr)
    assert_allclose(result.table["df"], 5 * (N - 2))


def test_one_cpg_gets_the_ordinary_t_test():
    result = analyse(VALUES[:, [-1]], covariates=[])
    assert result.df_prior == 0
    assert_allclose(result.table["p_value"], stats.linregress(INPUT["trait"], VALUES[:, -1]).pvalue)


def test_constant_cpgs_are_not_significant():
    result = analyse(np.ones((N, 1)) * np.linspace(-9, 9, 20))
    assert result.table["p_value"].to_list() == [1] * 20


@pytest.mark.parametrize("n_cpgs", [0, 3])
def test_nothing_observed(n_cpgs):
    with pytest.raises(CannotAnalyse, match="No CpG"):
        analyse(np.full((N, n_cpgs), np.nan))
