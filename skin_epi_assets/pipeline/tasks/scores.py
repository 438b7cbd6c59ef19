"""One model's scores for all of a study's samples."""

import polars as pl

from skin_epi_assets.scoring.scores import refusal, score_arrays, with_verdicts
from skin_epi_assets.study.ledger import Ledger
from skin_epi_assets.study.model_files import FrozenModel
from skin_epi_assets.study.store import Store
from skin_epi_assets.tables.predictors import ISSUED_SCORES

_SCORE = ("beta_file", "value", "lower", "upper", "basis")
_REPROCESSED = "the model was trained on this sample, whose betas have changed since; unpin it to train again"


def score_study(
    store: Store, ledger: Ledger, version: str, samples: pl.DataFrame, validated: pl.DataFrame
) -> pl.DataFrame:
    """People of the training and test sets keep the scores that were made without them."""
    frozen = FrozenModel.read(ledger.model_file(version))
    issued = (
        ledger.read(version, ISSUED_SCORES).filter(basis="new").select(*_SCORE, "imputed_share", "is_unusual")
    )
    known = pl.concat([validated.select(_SCORE), issued], how="diagonal").unique("beta_file", keep="first")
    unscored = samples.filter(refusal(frozen.card).is_null()).join(known, on="beta_file", how="anti")
    scores = pl.concat([known, score_arrays(frozen, store, unscored)], how="diagonal")

    trained_on = validated.filter(split="train")
    is_seen = pl.col("participant_id").is_in(trained_on["participant_id"].implode()) | pl.col(
        "beta_file"
    ).is_in(trained_on["beta_file"].implode())
    samples = samples.with_columns(is_training_person=is_seen.any().over("person_group"))
    judged = with_verdicts(frozen.card, samples.join(scores, on="beta_file", how="left"))
    # Its held-out score is of other betas, and the final model's would flatter.
    is_reprocessed = pl.col("sample_id").is_in(trained_on["sample_id"].implode()) & (pl.col("basis") == "new")
    reason = pl.when(is_reprocessed, "is_training_person").then(pl.lit(_REPROCESSED))
    return judged.with_columns(reason=pl.coalesce("reason", reason))
