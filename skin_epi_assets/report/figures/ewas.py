"""Each trait's EWAS, and what the traits share."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skin_epi_assets.report import style
from skin_epi_assets.report.catalogue import plot

EWAS, BY_TRAIT, BIOLOGY = "EWAS", "EWAS by trait", "Pleiotropy and pathways"
_STRENGTH = "-log10 p"
_SHARED_MODELS = "select model from pleiotropy_summary where n_cpgs > 0 order by all"


@plot(
    EWAS,
    "ewas",
    counts="""select model, trait, n_hypermethylated as rising, n_fdr_05 - n_hypermethylated as falling
        from ewas_summary where n_fdr_05 is not null order by n_fdr_05 desc, trait, model""",
)
def significant_cpgs(figure: Figure, counts: pl.DataFrame) -> None:
    """Significant CpGs for each trait.

    CpGs at an FDR under 0.05, in each model. A higher HAUT score is better skin, and a higher age is worse.
    """
    traits, models = style.distinct(counts["trait"]), sorted(set(counts["model"]))
    panels = style.grid(figure, len(models), 2, style.tall(len(traits)), sharey=True)
    for axes, model in zip(panels, models, strict=True):
        own = counts.filter(model=model).fill_null(0)
        rows = style.places(own["trait"], traits)
        axes.barh(rows, own["rising"], color=style.ORANGE, label="Methylation rises with the trait")
        bars = axes.barh(rows, own["falling"], left=own["rising"], color=style.BLUE, label="It falls")
        totals = (own["rising"] + own["falling"]).to_numpy()
        axes.bar_label(bars, [f"{n:,}" for n in totals], padding=2)
        style.name_rows(axes, traits)
        axes.set(title=f"Model {style.short(model)}", xlabel="CpGs", xlim=(0, 1.2 * totals.max() + 1))
    style.legend(figure)


@plot(
    BY_TRAIT,
    "ewas",
    each="""select trait, model, n, n_fdr_05, round(inflation, 2) as inflation from ewas_summary
        where results_file is not null order by all""",
    stamp="""select results_file, (select output_hash from lineage where asset = 'cpg_annotation')
        from ewas_summary
        where trait = $trait and model = $model""",
    cpgs="""select -log10(greatest(p_value, 1e-300)) as strength, log_fc, fdr < 0.05 as is_significant,
        position,
        coalesce(try_cast(chromosome[4:] as utinyint), if(chromosome = 'chrX', 23, 24)) as chromosome
        from ewas_results where trait = $trait and model = $model and p_value is not null""",
)
def ewas(figure: Figure, cpgs: pl.DataFrame) -> None:
    """{trait}, model {model}.

    Manhattan, QQ and volcano plots of {n} people: {n_fdr_05:,} CpGs at an FDR under 0.05, and a lambda of
    {inflation}. Significant CpGs are orange where methylation rises with the trait, and blue where it falls.
    Points that would hide each other are drawn once.
    """
    placed = cpgs.drop_nulls("position")
    figure.set_size_inches(style.WIDTH, 4.4 if placed.height else 2.6)
    panels = figure.subplot_mosaic("MM;QV" if placed.height else "QV")
    if placed.height:
        _manhattan(panels["M"], placed)
    strength, effect, is_significant = (
        cpgs[name].to_numpy() for name in ("strength", "log_fc", "is_significant")
    )
    expected = -np.log10((np.arange(cpgs.height, 0, -1) - 0.5) / cpgs.height)
    _dots(panels["Q"], expected, np.sort(strength), [style.INK])
    style.diagonal(panels["Q"], 0, "No association")
    panels["Q"].set(xlabel=f"Expected {_STRENGTH}", ylabel=f"Observed {_STRENGTH}")
    _dots(
        panels["V"],
        effect,
        strength,
        [style.GREY, style.BLUE, style.ORANGE],
        is_significant * (1 + (effect > 0)),
    )
    panels["V"].set(xlabel="Change in M-value per unit of the trait", ylabel=_STRENGTH)
    panels["V"].locator_params("x", nbins=5)
    for name in panels.keys() & {"M", "V"} if is_significant.any() else ():
        panels[name].axhline(strength[is_significant].min(), color=style.RED, linewidth=0.7, label="FDR 0.05")
    style.legend(figure)


def _manhattan(axes: Axes, cpgs: pl.DataFrame) -> None:
    spans = cpgs.group_by("chromosome").agg(length=pl.col("position").max()).sort("chromosome")
    padded = pl.col("length") + 0.004 * pl.col("length").sum()
    spans = spans.with_columns(start=padded.cum_sum() - padded)
    chromosome, starts = cpgs["chromosome"].to_numpy(), np.zeros(spans["chromosome"][-1] + 1)
    starts[spans["chromosome"]] = spans["start"]
    x = starts[chromosome] + cpgs["position"].to_numpy()
    _dots(axes, x, cpgs["strength"].to_numpy(), [style.SKY, style.BLUE], chromosome & 1)
    # The short chromosomes have no room for every name.
    named = spans.filter((pl.col("chromosome") < 15) | (pl.col("chromosome") % 2 == 1))
    names = [{23: "X", 24: "Y"}.get(number, str(number)) for number in named["chromosome"]]
    axes.set_xticks((named["start"] + named["length"] / 2).to_list(), names)
    axes.set(xlabel="Chromosome", ylabel=_STRENGTH, xmargin=0.01)


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray, colours: list[str], kinds: np.ndarray | int = 0) -> None:
    """One dot for each occupied cell of a grid that is finer than a dot. `kinds` index the colours."""
    grids, cells = [], []
    for values, n in ((x, 900), (y, 250)):
        least, step = values.min(), float(np.ptp(values) or 1) / n
        grids.append(least + step * np.arange(n + 1))
        cells.append(((values - least) / step + 0.5).astype(np.intp))
    is_occupied = np.zeros((len(colours), *map(len, grids)), bool)
    is_occupied[kinds, *cells] = True
    for colour, own in zip(colours, is_occupied, strict=True):
        across, up = own.nonzero()
        axes.plot(
            grids[0][across],
            grids[1][up],
            ".",
            color=colour,
            markersize=2.5,
            markeredgewidth=0,
            rasterized=True,
        )


@plot(
    BIOLOGY,
    "pleiotropy",
    each=_SHARED_MODELS,
    classes="""select pleiotropy_class, n_cpgs, n_expected from pleiotropy_classes where model = $model
        order by min_traits""",
    counts="select n_traits, count(*) as n from pleiotropy where model = $model group by all order by all",
)
def pleiotropy_counts(figure: Figure, classes: pl.DataFrame, counts: pl.DataFrame) -> None:
    """Traits per CpG, model {model}.

    Correlated traits alone make CpGs shared, so read this beside the correlations below.
    """
    left, right = style.grid(figure, 2, height=2.2)
    left.bar(counts["n_traits"], counts["n"], color=style.BLUE)
    left.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    left.set(xlabel="Traits that a CpG is significant for", ylabel="CpGs")
    for shift, column, label, colour in (
        (-0.2, "n_cpgs", "Observed", style.BLUE),
        (0.2, "n_expected", "Expected of independent traits", style.GREY),
    ):
        bars = right.bar(
            np.arange(classes.height) + shift, classes[column].fill_null(0), 0.4, color=colour, label=label
        )
        right.bar_label(bars, fmt="{:,.0f}", fontsize=6.5)
    right.set_xticks(range(classes.height), classes["pleiotropy_class"].to_list())
    right.set(xlabel="Class, by number of traits", ylabel="CpGs", ymargin=0.1)
    style.legend(figure)


@plot(
    BIOLOGY,
    "pleiotropy",
    each=_SHARED_MODELS,
    pairs="""select trait, other_trait, jaccard, correlation from trait_overlaps
        left join trait_tree using (model, trait) where model = $model order by place, trait, other_trait""",
)
def shared_cpgs(figure: Figure, pairs: pl.DataFrame) -> None:
    """CpGs that traits share, model {model}.

    The Jaccard index of two traits' significant CpGs, beside the correlation of the traits themselves, in
    the order of their clustering. A blank cell has no CpG.
    """
    traits = style.distinct(pairs["trait"])
    left, right = style.grid(figure, 2, height=1.5 + style.tall(len(traits)), sharey=True)
    for axes, column, label, colours, least in (
        (left, "jaccard", "Jaccard index", style.RISING, 0),
        (right, "correlation", "Correlation of the traits", style.DIVERGING, -1),
    ):
        image = style.heat_map(
            axes, pairs["trait", "other_trait", column], traits, traits, cmap=colours, vmin=least, vmax=1
        )
        axes.tick_params(labelsize=6.5)
        figure.colorbar(image, ax=axes, label=label, location="top", shrink=0.8)


@plot(
    BIOLOGY,
    "enrichment",
    each="select distinct model, collection from enrichment where is_enriched order by all",
    sets="""with found as (from enrichment where is_enriched and model = $model and collection = $collection),
        best as (select gene_set, count(*) as n, min(fdr) as least from found group by all order by n desc,
        least, 1 limit 25)
        select if(gene_set like 'GO:%', description, gene_set) as name, trait, n_significant_genes as size,
        -log10(greatest(fdr, 1e-300)) as strength from found join best using (gene_set)
        order by n desc, least, 1, 2""",
)
def enriched_gene_sets(figure: Figure, sets: pl.DataFrame) -> None:
    """Enriched sets of {collection}, model {model}.

    Up to 25 sets, beginning with those that most traits share.
    """
    names, traits = style.distinct(sets["name"]), sorted(set(sets["trait"]))
    (axes,) = style.grid(figure, height=1 + 1.2 * style.tall(len(names)))
    x, y = style.places(sets["trait"], traits), style.places(sets["name"], names)
    style.bubbles(figure, axes, x, y, sets["size"], "Significant genes", sets["strength"], "-log10 FDR")
    style.name_rows(axes, names)
    style.name_columns(axes, traits)
    axes.set_xlim(-0.6, len(traits) - 0.4)
