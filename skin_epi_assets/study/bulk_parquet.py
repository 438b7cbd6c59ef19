"""The form of the large files, which have a row for each probe or CpG and are read a few rows at a time."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP = 16_384


def bulk_parquet(
    table: pa.Table, *, use_dictionary: Sequence[str] = (), compression: Mapping[str, str] | None = None
) -> memoryview:
    """The first column numbers the rows. Measured values hardly compress, so by default nothing is."""
    buffer, index = pa.BufferOutputStream(), table.column_names[0]
    pq.write_table(
        table,
        buffer,
        row_group_size=ROW_GROUP,
        compression=compression or "none",
        use_dictionary=list(use_dictionary),
        # The index takes almost no room this way, and lets SQL skip to one CpG.
        column_encoding={index: "DELTA_BINARY_PACKED"},
        write_statistics=[index],
        write_batch_size=ROW_GROUP,
        store_schema=False,
    )
    return memoryview(buffer.getvalue())
