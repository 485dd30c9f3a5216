"""Python's `deltalake` reads tables that the real programs loaded."""

import pyarrow as pa
import pytest
import samples
from deltalake import DeltaTable, QueryBuilder

TABLE = "main.default.loaded"


@pytest.mark.parametrize("sample", samples.NAMES)
def test_every_value_equals_the_input(programs, tmp_path, sample):
    records, columns = samples.write(sample, tmp_path)
    programs.sql(f"CREATE TABLE {TABLE} ({columns})")
    summary = programs.load(records, "--table", TABLE)

    delta = DeltaTable(programs.table_folder(TABLE))
    rows = pa.table(QueryBuilder().register("loaded", delta).execute("SELECT * FROM loaded"))
    samples.assert_holds(rows.cast(pa.schema(delta.schema().to_arrow())), records)
    assert summary["read"] == summary["delivered"] == rows.num_rows
