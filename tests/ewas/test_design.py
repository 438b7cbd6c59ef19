import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

from skin_epi_assets.errors import CannotAnalyse
from skin_epi_assets.ewas.design import build_design, share_explained


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    fractions = rng.dirichlet([3, 3, 3], 24).T
    return pl.DataFrame(
        {
            "trait": rng.normal(60, 10, 24),
            "sex": ["female", "male"] * 12,
            "chip": np.repeat(list("abcd"), 6),
            "plate": np.repeat(["p", "q"], 12),
            "chip_mean": np.repeat([0.1, 0.7, 0.3, 0.9], 6),
            "site": "face",
            "absent": 0.0,
            **dict(zip("xyz", fractions, strict=True)),
        }
    )


@pytest.mark.parametrize(
    ("covariates", "aliased", "residual_df"),
    [
        ([], (), 22),
        (["sex", "chip", "x", "y", "z"], ("z",), 16),
        (["z", "absent", "y", "x"], ("absent", "x"), 20),
        (["chip", "plate"], ("plate=q",), 19),
        (["plate", "chip"], ("chip=d",), 19),
        (["chip_mean", "x", "y", "z", "chip"], ("z", "chip=d"), 17),
        (["site"], ("site",), 22),
        (["site", "sex", "sex"], ("site",), 21),
    ],
)
def test_aliased_columns_are_named_from_left_to_right(samples, covariates, aliased, residual_df):
    design = build_design(samples, range(24), "trait", covariates)
    assert (design.n, design.aliased, design.residual_df) == (24, aliased, residual_df)


@pytest.mark.parametrize(
    ("n", "trait", "covariates", "message"),
    [
        (24, "absent", [], "absent is constant"),
        (6, "chip_mean", [], "chip_mean is constant"),
        (24, "site", [], "site is constant"),
        (24, "chip_mean", ["sex", "chip"], "fully explained"),
        (24, "trait", ["trait"], "fully explained"),
        (24, "z", ["x", "y"], "fully explained"),
        (24, "chip", [], "4 different values"),
        (4, "trait", ["x", "y"], "4 samples for 4 parameters"),
        (3, "trait", ["sex", "x", "y"], "no residual"),
        (0, "trait", ["sex"], "No sample"),
    ],
)
def test_refusals(samples, n, trait, covariates, message):
    with pytest.raises(CannotAnalyse, match=message):
        build_design(samples.head(n), range(n), trait, covariates)


@pytest.mark.parametrize(("column", "value"), [("trait", np.inf), ("x", np.nan), ("x", None), ("chip", None)])
def test_gaps_are_refused(samples, column, value):
    samples[3, column] = value
    with pytest.raises(CannotAnalyse, match=f"{column} is missing or infinite in 1 of 24"):
        build_design(samples, range(24), "trait", ["chip", "x"])


@pytest.mark.parametrize("rows", [range(23), range(-1, 23), [0] * 24])
def test_rows_must_be_distinct_indices(samples, rows):
    with pytest.raises(ValueError, match="one distinct index"):
        build_design(samples, rows, "trait", [])


@pytest.mark.parametrize("covariate", ["chip", "x", "site"])
def test_share_explained_is_r_squared(samples, covariate):
    expected = smf.ols(f"trait ~ {covariate}", samples.to_pandas()).fit().rsquared
    assert share_explained(samples, "trait", covariate) == pytest.approx(expected, abs=1e-12)
