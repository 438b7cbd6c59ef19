"""A model from training through pinning and export to scoring elsewhere."""

import io
import shutil
import subprocess
import zipfile
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from skin_epi_assets.pipeline.publishing import current_tables
from skin_epi_assets.pipeline.runner import update
from skin_epi_assets.study.folder import Study
from skin_epi_assets.tables import predictors as tables
from tests.support import COMMAND, query, skin_epi, small_study

SCORE = ["sample_id", "model_version", "value", "lower", "upper"]


def predict(folder, *arguments):
    done = subprocess.run(
        [*COMMAND, "--study", folder, "predict", *arguments, "--csv"], capture_output=True, text=True
    )
    assert "Traceback" not in done.stderr, done.stderr
    return pl.read_csv(io.StringIO(done.stdout)), done.stderr


def results(study):
    return current_tables(study, update(study, publishes=False))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two cohorts train an age predictor; the third waits outside the study."""
    folder = tmp_path_factory.mktemp("models")
    study = small_study(folder / "study", samples=120, cohorts=3, settings='traits = ["age"]')
    later = shutil.move(study.root / "cohorts" / "cohort_3", folder / "cohort_3")
    update(study)
    skin_epi(study.root, "models", "export", "age", folder / "age.zip")
    skin_epi(study.root, "export", folder / "beta_matrix.parquet")
    return SimpleNamespace(
        root=study.root,
        later=later,
        file=folder / "age.zip",
        matrix=pl.read_parquet(folder / "beta_matrix.parquet"),
        version=study.current_models()["age"],
        scores=query(study.root, "from issued_scores"),
    )


@pytest.fixture
def study(trained, tmp_path):
    return Study.open(shutil.copytree(trained.root, tmp_path / "study", symlinks=True))


def test_new_data_trains_a_new_version_and_rewrites_no_score(trained, study):
    shutil.copytree(trained.later, study.root / "cohorts" / "cohort_3")
    found = results(study)
    metrics = dict(found[tables.PREDICTOR_METRICS].select("model_version", "is_current").rows())
    assert len(metrics) == 2 and metrics[trained.version] is False
    assert trained.version not in found[tables.PREDICTIONS]["model_version"]
    assert trained.scores.height > 60
    assert_frame_equal(
        found[tables.ISSUED_SCORES].filter(model_version=trained.version),
        trained.scores,
        check_row_order=False,
        check_exact=True,
    )

    skin_epi(study.root, "models", "pin", "age", trained.version)
    assert set(results(study)[tables.PREDICTIONS]["model_version"]) == {trained.version}
    assert "pinned" in skin_epi(study.root, "models", "list")


@pytest.mark.parametrize("way", ["pin", "role"])
def test_a_pin_or_a_score_cohort_scores_without_training(trained, study, tmp_path, way):
    cohort = shutil.copytree(trained.later, study.root / "cohorts" / "cohort_3")
    if way == "pin":
        skin_epi(study.root, "models", "pin")
    else:
        (cohort / "cohort.toml").write_text('role = "score"\n' + (cohort / "cohort.toml").read_text())
    found = results(study)
    assert study.ledger.versions() == [trained.version]

    # With only the exported file, and no study at all.
    elsewhere, _ = predict(tmp_path, trained.later, "--model", trained.file)
    inside = found[tables.PREDICTIONS].join(elsewhere, on="sample_id", how="semi")
    assert set(inside["basis"]) == {"new"} and inside.height > 30
    assert_frame_equal(
        elsewhere.join(inside, on="sample_id", how="semi").select(SCORE),
        inside.select(SCORE),
        check_exact=True,
    )
    assert elsewhere.columns == inside.columns


def test_a_pinned_model_gives_no_in_sample_score_once_its_samples_are_reprocessed(trained, study):
    skin_epi(study.root, "models", "pin")
    study.settings_file.write_text("masking.enabled = false\n" + study.settings_file.read_text())
    found = results(study)
    training = set(trained.scores.filter(basis="out_of_fold")["sample_id"])
    declined = found[tables.DECLINED_SCORES].filter(pl.col("reason").str.contains("betas have changed"))
    assert declined.height > 40 and set(declined["sample_id"]) <= training
    assert not training & set(found[tables.PREDICTIONS].filter(basis="new")["sample_id"])


def test_the_test_peoples_labels_do_not_reach_the_model(trained, study):
    tested = query(
        study.root, "select participant_id from validation_predictions where split = 'test'"
    ).to_series()
    people = pl.read_csv(study.root / "participants.csv", infer_schema=False)
    is_tested = pl.col("participant_id").is_in(tested.implode())
    people.with_columns(age=pl.when(is_tested).then(pl.lit("99")).otherwise("age")).write_csv(
        study.root / "participants.csv"
    )
    found = results(study)
    assert found[tables.PREDICTOR_METRICS]["model_version"].to_list() == [trained.version]
    assert (
        found[tables.PREDICTOR_METRICS]["mae"][0]
        > 2 * query(trained.root, "select mae from predictor_metrics")[0, 0]
    )
    with (
        zipfile.ZipFile(trained.file) as before,
        zipfile.ZipFile(study.ledger.model_file(trained.version)) as after,
    ):
        assert [name for name in after.namelist() if before.read(name) != after.read(name)] == ["card.json"]


def test_a_sample_scores_the_same_alone_in_a_batch_and_in_the_study(trained, tmp_path):
    tested = query(trained.root, "from predictions where basis = 'test' order by sample_id")
    trained.matrix.write_parquet(tmp_path / "all.parquet")
    trained.matrix.select("cpg", tested["sample_id"][0]).reverse().write_csv(tmp_path / "one.csv")
    batch, _ = predict(trained.root, tmp_path / "all.parquet")
    alone, _ = predict(trained.root, tmp_path / "one.csv")
    assert_frame_equal(
        batch.join(tested, on="sample_id", how="semi").select(SCORE), tested.select(SCORE), check_exact=True
    )
    assert_frame_equal(alone.select(SCORE), tested.select(SCORE).head(1), check_exact=True)


def test_too_few_cpgs_are_declined_and_oddities_flagged(trained, tmp_path):
    sample = trained.matrix.columns[1]
    trained.matrix.select("cpg", sample).gather_every(2).write_csv(tmp_path / "half.csv")
    scores, said = predict(trained.root, tmp_path / "half.csv")
    assert scores.is_empty() and f"declined: {sample} (age)" in said and "needs 80%" in said

    cohort = tmp_path / "blood"
    cohort.mkdir()
    (cohort / "cohort.toml").write_text('tissue = "whole blood"')
    trained.matrix.select("cpg", usual=sample, shuffled=pl.col(sample).shuffle(0)).write_csv(
        cohort / "betas.csv"
    )
    flags = dict(predict(trained.root, cohort)[0].select("sample_id", "flags").rows())
    assert "not trained on tissue blood" in flags["usual"] and "unusual" not in flags["usual"]
    assert "unusual profile" in flags["shuffled"]


def test_contributions_name_the_cpgs_behind_a_score(trained, tmp_path):
    trained.matrix[:, :3].write_csv(tmp_path / "two.csv")
    shares, _ = predict(trained.root, tmp_path / "two.csv", "--contributions", "4")
    assert shares["rank"].to_list() == [1, 2, 3, 4] * 2
    first = shares.row(0, named=True)
    assert first["beta"] == pytest.approx(trained.matrix.filter(cpg=first["cpg"])[first["sample_id"]][0])
    assert np.all(np.diff(shares["contribution"].abs()[:4]) <= 0)


def test_a_model_file_names_nobody(trained):
    names = query(trained.root, "select unnest([sample_id, participant_id]) from samples").to_series()
    with zipfile.ZipFile(trained.file) as archive:
        text = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".json")).decode()
    assert trained.version in text and not any(name in text for name in names)


def test_a_damaged_model_or_unknown_name_is_explained(trained, tmp_path):
    (tmp_path / "cut.zip").write_bytes(trained.file.read_bytes()[:2000])
    assert "cannot be read as a model" in skin_epi(
        tmp_path, "predict", trained.later, "--model", tmp_path / "cut.zip", expect=1
    )
    assert "models list" in skin_epi(trained.root, "models", "pin", "agee", expect=1)


def test_a_probe_set_without_the_signal_is_worse(study, tmp_path):
    associated = pl.read_csv(study.root / "truth" / "associations.csv").filter(trait="age")["cpg"]
    cpgs = query(study.root, "select cpg from cpgs")
    cpgs.filter(~pl.col("cpg").is_in(associated.implode())).write_csv(
        tmp_path / "noise.txt", include_header=False
    )
    skin_epi(study.root, "references", "add", "probe-set", tmp_path / "noise.txt")
    study.settings_file.write_text(
        'compare_probe_sets = ["noise", "simulated"]\n' + study.settings_file.read_text()
    )
    found = results(study)
    compared = found[tables.PROBE_SET_COMPARISONS].filter(metric="mae")
    noise, everything = compared.to_dicts()
    assert noise["n_cpgs"] == cpgs.height - associated.is_in(cpgs["cpg"].implode()).sum()
    assert noise["with_all_cpgs"] == pytest.approx(found[tables.PREDICTOR_METRICS]["mae"][0])
    assert noise["verdict"] == "better" and noise["percent_change"] < -5
    assert everything["difference"] == 0


def test_replicates_give_reliability(trained, study):
    originals = trained.matrix.columns[1:9]
    noise = np.random.default_rng(1).normal(0, 0.01, (16, trained.matrix.height))
    arrays = [(f"{name}-{copy}", name) for name in originals for copy in "ab"]
    cohort = study.root / "cohorts" / "replicates"
    cohort.mkdir()
    (cohort / "cohort.toml").write_text('role = "score"')
    trained.matrix.select(
        "cpg", *((pl.col(name) + noise[i]).clip(0, 1).alias(array) for i, (array, name) in enumerate(arrays))
    ).write_csv(cohort / "betas.csv")
    rows = [(array, f"donor {name}", name) for array, name in arrays]
    pl.DataFrame(rows, ["sample_id", "participant_id", "Specimen ID"], orient="row").write_csv(
        cohort / "samples.csv"
    )
    (reliability,) = results(study)[tables.PREDICTOR_RELIABILITY].to_dicts()
    assert reliability["n_specimens"] >= 8 and reliability["icc"] > 0.8
    assert reliability["smallest_detectable_change"] == pytest.approx(
        2.7718 * reliability["standard_error"], rel=1e-4
    )
