"""One scan of the AAML cohort's 868 windows, beside a loop over scikit-learn's LogisticRegression.

    SKIN_EPI_TEST_DATA=... uv run benchmarks/age_windows.py

Both get one core. The loop is handed the labels and folds, and drops the species that a window lacks,
which is its fastest form. Our time includes making the labels and folds.
"""

import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_ratio, test_data
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import MinMaxScaler
from threadpoolctl import threadpool_limits

from skin_epi_assets.microbiome.cohort import Cohort
from skin_epi_assets.microbiome.models import Design, mean_auroc
from skin_epi_assets.microbiome.options import PAPER_MICROBIOME, MicrobiomeOptions
from skin_epi_assets.microbiome.windows import Scan

# scikit-learn's solver stops short of the optimum, which can swap a pair of samples in a small window.
AUROC_TOLERANCE = 0.02


def read_cohort(folder: Path) -> Cohort:
    samples = pl.read_csv(folder / "samples.csv", infer_schema_length=None).filter(
        pl.col("Age").is_between(20, 79)
    )
    shares = pl.read_csv(folder / "species_relabund.csv", infer_schema_length=None)
    shares = samples.select("sample_id").join(shares, on="sample_id", maintain_order="left").drop("sample_id")
    ids, outcome, age = (
        samples["sample_id"].to_list(),
        samples["OM_TE_score"].to_numpy(),
        samples["Age"].to_numpy(),
    )
    return Cohort(
        ids, shares.columns, np.ones(shares.width, bool), shares.to_numpy(), outcome, age, np.zeros(len(ids))
    )


def plain_auroc(abundance: np.ndarray, design: Design) -> float:
    x, aurocs = abundance[design.rows], []
    x = x[:, x.any(axis=0)]
    for fold in range(5):
        train, test = design.folds != fold, design.folds == fold
        if len(set(design.labels[test])) == 2:
            scaler = MinMaxScaler(clip=True)
            model = LogisticRegression(max_iter=1000).fit(
                scaler.fit_transform(x[train]), design.labels[train]
            )
            aurocs.append(
                roc_auc_score(design.labels[test], model.decision_function(scaler.transform(x[test])))
            )
    return float(np.mean(aurocs))


def main() -> None:
    cohort = read_cohort(test_data() / "microbiome" / "cohort")
    options = MicrobiomeOptions(**PAPER_MICROBIOME)
    Scan(cohort, options).aurocs()
    start = time.process_time()
    scan = Scan(cohort, options)
    aurocs = mean_auroc(scan.aurocs())
    ours, start = time.process_time() - start, time.process_time()
    plain = [plain_auroc(cohort.abundance, design) for design in scan.designs if not design.obstacle]
    theirs = time.process_time() - start
    gap = np.abs(aurocs[~np.isnan(aurocs)] - plain).max()
    print_ratio(f"{len(plain)} age windows", ours, "scikit-learn", theirs, 50)
    print(f"  AUROCs differ by at most {gap:.3f}")
    assert gap < AUROC_TOLERANCE


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
