"""mepylome, kept off the network and given our manifest."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skin_epi_assets.methylation.manifest import Manifest


@cache
def import_mepylome(scratch: Path) -> Any:
    # mepylome picks its cache folders on import.
    os.environ["XDG_CACHE_HOME"] = str(scratch)
    sys.addaudithook(_refuse_network)
    import mepylome

    if not hasattr(mepylome.MethylData, "detection_p"):
        sys.exit("This mepylome has no detection p. Python 3.12 gets a release that does.")
    return mepylome


def _refuse_network(event: str, _: tuple) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise RuntimeError("the benchmark must not use the network")


def write_illumina_csv(manifest: "Manifest", path: Path) -> None:
    import polars as pl

    probes = manifest.probes.select(
        IlmnID="probe_id",
        # mepylome keeps one probe per Name. With unique names both sides normalise the same probes.
        Name="probe_id",
        AddressA_ID="address_a",
        AddressB_ID="address_b",
        Infinium_Design_Type="design",
        Color_Channel="channel",
        CHR=pl.col("chromosome").fill_null("chr0"),
        MAPINFO=pl.int_range(1, pl.len() + 1),
    )
    controls = manifest.controls.select("address", "type", color=pl.lit("Black"), name="name")
    path.write_text(f"[Assay]\n{probes.write_csv()}[Controls]\n{controls.write_csv(include_header=False)}")
