"""Every command that reads a simulated study, the UI's launch, and the cookbook's queries.

    uv run benchmarks/commands.py STUDY [STUDY ...]

Each study must be up to date. Nothing in it changes, but for one participant's page in its reports.
"""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from harness import median_seconds, skin_epi

COOKBOOK = Path(__file__).parents[1] / "docs" / "sql.md"
_UI_TIMEOUT_SECONDS = 120


def time_commands(study: Path, scratch: Path) -> None:
    chip = min(study.glob("cohorts/*/[0-9]*/"))
    shutil.copytree(chip, scratch / "chip")
    shutil.copy(chip.with_name("cohort.toml"), scratch / "chip")
    for command in (
        "--help",
        f"init {scratch}/new",
        "check",
        "status",
        "run",
        "references list",
        "models list",
        f"models export age {scratch}/age.zip",
        f"predict {scratch}/chip",
        f"predict {scratch}/chip --model {scratch}/age.zip",
        "sql 'from predictor_panel'",
        "report --no-open",
        "report --no-open --participant P0042",
        f"export {scratch}/ewas_top_hits.xlsx",
        f"export {scratch}/beta_matrix.parquet",
        f"export {scratch}/study.duckdb --no-betas",
    ):
        seconds = skin_epi(study, *shlex.split(command)).seconds
        print(f"{seconds:7.1f} s  {command.replace(f'{scratch}/', '')}", flush=True)


def time_ui(study: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    query = json.dumps({"query": "{assetNodes {id}}"}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/graphql", query, {"Content-Type": "application/json"}
    )
    opener, start, assets = (
        urllib.request.build_opener(urllib.request.ProxyHandler({})),
        time.perf_counter(),
        [],
    )
    command = [sys.executable, "-m", "skin_epi_assets", "--study", study, "ui", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not assets:
                assert time.perf_counter() - start < _UI_TIMEOUT_SECONDS, "the UI did not start"
                time.sleep(0.1)
                with suppress(OSError):
                    assets = json.load(opener.open(request))["data"]["assetNodes"]
            print(
                f"{time.perf_counter() - start:7.1f} s  ui, until it lists its {len(assets)} assets",
                flush=True,
            )
        finally:
            server.terminate()


def time_cookbook(study: Path) -> None:
    blocks = re.findall(r"```sql\n(.*?)```", COOKBOOK.read_text(), re.DOTALL)
    with duckdb.connect(study / "warehouse.duckdb", read_only=True) as connection:
        queries = [statement.query for block in blocks for statement in connection.extract_statements(block)]
        times = {
            query: median_seconds(partial(lambda query: connection.sql(query).to_arrow_table(), query), 3)
            for query in queries
        }
    print(f"The slowest of the cookbook's {len(times)} queries:")
    for query in sorted(times, key=times.__getitem__, reverse=True)[:4]:
        print(f"{times[query]:7.3f} s  {' '.join(re.sub('--.*', '', query).split())[:90]}")


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        print(folder)
        with TemporaryDirectory(dir=folder.parent) as name:
            time_commands(folder, Path(name))
        time_ui(folder)
        time_cookbook(folder)
