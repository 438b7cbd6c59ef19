"""limma's `eBayes` and `topTable` (3.54.1; no trend, not robust) for one trait across all CpGs."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from skin_epi_assets.errors import CannotAnalyse
from skin_epi_assets.ewas.design import Floats, Indices
from skin_epi_assets.stats.multiple_testing import benjamini_hochberg
from skin_epi_assets.stats.student import two_sided_p


@dataclass(frozen=True, eq=False)
class Moderated:
    table: pl.DataFrame
    """One row per CpG, in order. Where the effect is not estimable, only `n` and `mean_m` can have values."""
    df_prior: float
    """Infinite when the CpGs' variances differ no more than chance would make them."""
    s2_prior: float
    inflation: float
    """Lambda: the median chi-square of the p-values over its median under the null."""


def moderate(fit: Floats) -> Moderated:
    """Moderated t-tests, 95% intervals and BH from one design's fit, [FIT_FIELDS, all CpGs]."""
    n, mean_m, log_fc, unscaled_sd, variance, residual_df = fit
    has_variance = residual_df > 0
    if not has_variance.any():
        raise CannotAnalyse("No CpG has enough observed samples to leave a residual degree of freedom.")
    if np.isnan(log_fc).all():
        raise CannotAnalyse("The covariates explain the trait fully on the observed samples of every CpG.")
    # Few different df occur, so functions of them are evaluated once each and indexed.
    df_index = residual_df.astype(np.int64)
    df_prior, s2_prior = _variance_prior(variance[has_variance], df_index[has_variance])
    total_dfs = np.minimum(np.arange(df_index.max() + 1) + df_prior, residual_df.sum())

    with np.errstate(divide="ignore", invalid="ignore"):
        weight = residual_df / (residual_df + df_prior)
        posterior = np.where(has_variance, weight * variance + (1 - weight) * s2_prior, s2_prior)
        standard_error = unscaled_sd * np.sqrt(posterior)
        t = log_fc / standard_error
    df = np.where(np.isnan(t), np.nan, total_dfs[df_index])
    p_value = two_sided_p(t, df)
    critical_t = np.where(np.isnan(t), np.nan, special.stdtrit(total_dfs, 0.975)[df_index])
    margin = critical_t * standard_error
    columns = {
        "n": n.astype(np.int32),
        "log_fc": log_fc,
        "standard_error": standard_error,
        "ci_lower": log_fc - margin,
        "ci_upper": log_fc + margin,
        "mean_m": mean_m,
        "t": t,
        "df": df,
        "critical_t": critical_t,
        "p_value": p_value,
        "fdr": benjamini_hochberg(p_value),
    }
    return Moderated(pl.DataFrame(columns, nan_to_null=True), df_prior, s2_prior, _inflation(p_value))


def _variance_prior(variances: Floats, dfs: Indices) -> tuple[float, float]:
    """The df and scale of a scaled F distribution, by the moments of the log variances (Smyth 2004)."""
    if len(variances) == 1:
        return 0.0, float(variances[0])
    floored = np.maximum(variances, 1e-5 * (np.median(variances) or 1.0))
    half_dfs = np.arange(1, dfs.max() + 1) / 2
    logs = np.log(floored) + (np.log(half_dfs) - special.digamma(half_dfs))[dfs - 1]
    excess = logs.var(ddof=1) - np.average(special.polygamma(1, half_dfs), weights=np.bincount(dfs)[1:])
    if excess <= 0:
        return np.inf, float(floored.mean())
    half_prior = _inverse_trigamma(excess)
    return 2 * half_prior, float(np.exp(logs.mean() + special.digamma(half_prior) - np.log(half_prior)))


def _inverse_trigamma(value: float) -> float:
    # Newton's method on 1 / trigamma, which is convex and nearly linear, so it descends to the root.
    root = 0.5 + 1 / value
    for _ in range(100):
        trigamma = special.polygamma(1, root)
        step = trigamma * (1 - trigamma / value) / special.polygamma(2, root)
        root += step
        if abs(step) < 1e-12 * root:
            break
    return float(root)


def _inflation(p_values: Floats) -> float:
    tested = p_values[~np.isnan(p_values)]
    if not len(tested):
        return np.nan
    # Chi-square falls as p rises, so only the middle one or two p-values need converting.
    middle = [(len(tested) - 1) // 2, len(tested) // 2]
    tested.sort()
    return float(special.chdtri(1, tested[middle]).mean() / special.chdtri(1, 0.5))
