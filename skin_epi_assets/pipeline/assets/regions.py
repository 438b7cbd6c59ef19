"""Differentially methylated regions of each trait."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skin_epi_assets.errors import CannotAnalyse
from skin_epi_assets.ewas.design import Indices
from skin_epi_assets.ewas.model_frames import model_frame, number_arrays
from skin_epi_assets.pipeline.partitions import TRAIT
from skin_epi_assets.pipeline.step import Finish, Result, Step
from skin_epi_assets.pipeline.study_asset import study_asset
from skin_epi_assets.tables.ewas import EWAS_COVARIATES, EWAS_SAMPLES, EWAS_SUMMARY
from skin_epi_assets.tables.methylation import ANALYSIS_PROBES, CPGS
from skin_epi_assets.tables.regions import REGION_PLANS, REGION_SUMMARY, REGIONS

_NO_EWAS = "no EWAS was fitted"


@study_asset(group="ewas", deps=["ewas"], sliced_by=TRAIT, tables=[REGION_PLANS])
def region_plans(step: Step) -> Result:
    """Hands each trait its own EWAS results, so that a change to one trait reruns only its regions."""
    fitted = step.read(EWAS_SUMMARY).drop_nulls("results_file")
    if fitted.is_empty():
        raise CannotAnalyse(_NO_EWAS)
    return Result({REGION_PLANS: fitted})


@study_asset(
    group="ewas",
    deps=["region_plans", "ewas_designs", "analysis_cpgs", "cpg_annotation"],
    settings=["regions"],
    partitions=TRAIT,
    tables=[REGIONS, REGION_SUMMARY],
)
def regions(step: Step) -> Finish:
    """Runs of neighbouring CpGs with a common effect, by dmrff's method. Stale traits share one read."""
    from skin_epi_assets.pipeline.tasks.regions import search_candidates, store_candidates

    options, store, is_stale = step.settings.regions, step.study.store, pl.col("trait").is_in(step.partitions)
    plans = step.read(REGION_PLANS).filter(is_stale).to_dicts()
    if not plans:
        raise CannotAnalyse(_NO_EWAS)
    places = step.read(CPGS).select("chromosome", "position", "cpg_index").drop_nulls()
    if places.is_empty():
        raise CannotAnalyse(
            "no analysed CpG has a position; add the array's manifest with `skin-epi references fetch` "
            "or `skin-epi references add manifest FILE`"
        )
    scratch, (cpgs_file,) = step.scratch(), step.stored(CPGS)
    # Sorted once here, as that would be most of each design's search for candidates.
    places_path = scratch / "places.parquet"
    places.sort(pl.all()).write_parquet(places_path, compression="lz4")
    paths = [scratch / f"{index}.parquet" for index in range(len(plans))]
    candidates = step.map(
        store_candidates,
        (
            (store, p["results_file"], places_path, options, path)
            for p, path in zip(plans, paths, strict=True)
        ),
    )
    needed = np.unique(np.concatenate([cpgs for _, cpgs in candidates]))
    arrays, samples = number_arrays(step.read(EWAS_SAMPLES).filter(is_stale))
    matrix, covariates = _gather(step, arrays, needed, scratch / "betas.npy"), step.read(EWAS_COVARIATES)
    for plan, path, (counts, cpgs) in zip(plans, paths, candidates, strict=True):
        if len(cpgs):
            design = model_frame(samples, covariates, plan["model"], plan["trait"]).design()
            plan["search"] = step.submit(
                search_candidates, store, dict(plan), counts, path, design, matrix, needed, cpgs_file, options
            )
        plan |= counts | options.model_dump()

    def finish(trait: str) -> Result:
        summaries, found = [], []
        for plan in (plan for plan in plans if plan["trait"] == trait):
            own = plan.pop("search").result() if "search" in plan else REGIONS.empty()
            found.append(own.with_columns(model=pl.lit(plan["model"]), trait=pl.lit(trait)))
            reason = None if own.height else _empty_reason(plan)
            summaries.append(
                plan | {"n_cpgs": plan["n_placed"], "n_regions": own.height, "empty_reason": reason}
            )
        if not summaries:
            raise CannotAnalyse(_NO_EWAS)
        return Result({REGIONS: REGIONS.concat(found), REGION_SUMMARY: REGION_SUMMARY.from_rows(summaries)})

    return finish


def _gather(step: Step, arrays: pl.DataFrame, cpgs: Indices, path: Path) -> Path:
    """Neighbours lie far apart in the store, so these CpGs are copied to one matrix [cpgs, arrays]."""
    from skin_epi_assets.pipeline.tasks.matrix import create_matrix, fill_matrix
    from skin_epi_assets.study.beta_files import plan_blocks

    if len(cpgs):
        probes = step.read(ANALYSIS_PROBES).filter(pl.col("cpg_index").is_in(pl.Series(cpgs).implode()))
        renumbered = probes.with_columns(cpg_index=np.searchsorted(cpgs, probes["cpg_index"]))
        create_matrix(path, len(cpgs), arrays.height)
        step.map(fill_matrix, ((path, block) for block in plan_blocks(step.study.store, arrays, renumbered)))
    return path


def _empty_reason(plan: dict[str, Any]) -> str:
    if not plan["n_candidates"]:
        return f"no two CpGs within {plan['max_gap']} bases have p under {plan['seed_p']:g} and one sign"
    return (
        f"no candidate holds a run of two or more CpGs at a family-wise p of {plan['max_adjusted_p']:g} "
        "that is stronger than its best single CpG"
    )
