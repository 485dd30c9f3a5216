"""The official Databricks SDK uses the local workspace, and `deltalake` reads its tables."""

import io
import json
import subprocess
import urllib.request
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service import compute, sql
from deltalake import DeltaTable, QueryBuilder

VOLUME = "/Volumes/main/default/staging"


@pytest.fixture
def client(bin_dir, tmp_path, monkeypatch):
    """A client that knows only the environment which `serve` prints."""
    command = [bin_dir / "bricksink-local", "serve", "--json", "--dir", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            for name, value in json.loads(server.stdout.readline()).items():
                monkeypatch.setenv(name, value)
            yield WorkspaceClient()
        finally:
            server.terminate()


def execute(client, statement, state=sql.StatementState.SUCCEEDED, **options):
    warehouse = client.config.warehouse_id
    reply = client.statement_execution.execute_statement(statement, warehouse, **options)
    assert reply.status.state == state, reply.status
    return reply


def read_delta(folder):
    query = QueryBuilder().register("t", DeltaTable(folder)).execute("SELECT * FROM t ORDER BY id")
    return pa.table(query.read_all()).to_pylist()


def test_oauth_signs_in_as_the_service_principal(client):
    assert client.config.auth_type == "oauth-m2m"
    assert client.current_user.me().user_name == client.config.client_id
    stranger = WorkspaceClient(host=client.config.host, token="wrong", auth_type="pat")
    with pytest.raises(errors.Unauthenticated):
        stranger.current_user.me()


def test_federation_trades_the_identity_providers_token(client, tmp_path, monkeypatch):
    jwt = tmp_path / "jwt"
    jwt.write_text(client.config.client_secret.replace("local-", "e30.e30."))
    monkeypatch.delenv("DATABRICKS_CLIENT_SECRET")
    monkeypatch.setenv("DATABRICKS_OIDC_TOKEN_FILEPATH", str(jwt))
    federated = WorkspaceClient(auth_type="file-oidc")
    assert federated.current_user.me().user_name == client.config.client_id


def test_files(client):
    files, names = client.files, ["a b%.txt", "c", "é"]
    for name in names:
        files.upload(f"{VOLUME}/in/{name}", io.BytesIO(name.encode()))
    path = f"{VOLUME}/in/{names[0]}"
    assert files.download(path).contents.read() == b"a b%.txt"
    assert files.get_metadata(path).content_length == 8
    assert [it.name for it in files.list_directory_contents(f"{VOLUME}/in", page_size=2)] == names
    with pytest.raises(errors.AlreadyExists):
        files.upload(path, io.BytesIO(b"again"), overwrite=False)
    with pytest.raises(errors.BadRequest):
        files.delete_directory(f"{VOLUME}/in")
    files.delete(path)
    with pytest.raises(errors.NotFound):
        files.download(path)


def test_statements_results_and_history(client):
    parameter = sql.StatementParameterListItem(name="least", value="10", type="INT")
    tags = [sql.QueryTag(key="attempt", value="1")]
    query = "SELECT id FROM range(1500) WHERE id >= :least"
    reply = execute(client, query, parameters=[parameter], query_tags=tags)
    rest = client.statement_execution.get_statement_result_chunk_n(
        reply.statement_id, reply.result.next_chunk_index
    )
    assert reply.result.data_array + rest.data_array == [[str(n)] for n in range(10, 1500)]

    failed = execute(client, "SELECT * FROM nope", state=sql.StatementState.FAILED)
    assert failed.status.error.message.startswith("[TABLE_OR_VIEW_NOT_FOUND]")
    finished = sql.QueryFilter(statuses=[sql.QueryStatus.FINISHED])
    [found] = client.query_history.list(filter_by=finished).res
    assert (found.query_id, found.query_tags) == (reply.statement_id, tags)

    external = {"disposition": sql.Disposition.EXTERNAL_LINKS, "format": sql.Format.ARROW_STREAM}
    [link] = execute(client, "SELECT array(1, 2) AS a", **external).result.external_links
    with urllib.request.urlopen(link.external_link) as body:
        assert pa.ipc.open_stream(body.read()).read_all().to_pylist() == [{"a": [1, 2]}]


def test_catalog_and_warehouses(client):
    execute(client, "CREATE TABLE t (id BIGINT NOT NULL, price DECIMAL(10, 2))")
    assert [it.name for it in client.catalogs.list()] == ["main"]
    assert [it.full_name for it in client.schemas.list("main")] == ["main.default"]
    assert [it.name for it in client.volumes.list("main", "default")] == ["staging"]
    assert [it.name for it in client.tables.list("main", "default", max_results=0)] == ["t"]
    columns = client.tables.get("main.default.t").columns
    assert [(it.type_name.value, it.type_text, it.nullable) for it in columns] == [
        ("LONG", "bigint", False),
        ("DECIMAL", "decimal(10,2)", True),
    ]
    [held] = client.grants.get_effective("table", "main.default.t").privilege_assignments
    assert {"SELECT", "MODIFY"} <= {it.privilege.value for it in held.privileges}
    [warehouse] = client.warehouses.list()
    client.warehouses.stop(warehouse.id)
    assert client.warehouses.get(warehouse.id).state == sql.State.STOPPED
    execute(client, "SELECT 1")
    assert client.warehouses.get(warehouse.id).state == sql.State.RUNNING


def test_a_cluster_stops_starts_and_runs_commands(client):
    [cluster] = [it.cluster_id for it in client.clusters.list()]
    assert client.clusters.delete_and_wait(cluster).state == compute.State.TERMINATED
    client.clusters.ensure_cluster_is_running(cluster)
    commands, where = client.command_execution, {"cluster_id": cluster}
    context = commands.create_and_wait(**where, language=compute.Language.SQL).id

    def run(command):
        reply = commands.execute_and_wait(
            **where, context_id=context, language=compute.Language.SQL, command=command
        )
        assert reply.status == compute.CommandStatus.FINISHED
        return reply.results

    rows = run("SELECT id FROM range(1001) ORDER BY id")
    assert (rows.data, rows.truncated) == ([[n] for n in range(1000)], True)
    failed = run("SELECT * FROM nope")
    assert failed.result_type == compute.ResultType.ERROR
    assert "TABLE_OR_VIEW_NOT_FOUND" in failed.summary
    commands.destroy(cluster, context)


EVERY_TYPE = [
    ("BOOLEAN", pa.bool_(), True),
    ("TINYINT", pa.int8(), -128),
    ("SMALLINT", pa.int16(), 32767),
    ("INT", pa.int32(), -(2**31)),
    ("BIGINT", pa.int64(), 2**63 - 1),
    ("FLOAT", pa.float32(), 1.5),
    ("DOUBLE", pa.float64(), float("-inf")),
    ("DECIMAL(38,2)", pa.decimal128(38, 2), Decimal("9" * 36 + ".01")),
    ("DECIMAL(4,2)", pa.decimal128(4, 2), Decimal("-0.10")),
    ("VARCHAR(2)", pa.string(), "é\0"),
    ("BINARY", pa.binary(), b"\xff\x00"),
    ("DATE", pa.date32(), date(1, 1, 1)),
    ("TIMESTAMP", pa.timestamp("us", "UTC"), datetime(9999, 12, 31, 1, 2, 3, 4, UTC)),
    ("TIMESTAMP_NTZ", pa.timestamp("us"), datetime.fromisoformat("1500-01-01T00:00:00.000001")),
    ("ARRAY<ARRAY<INT>>", pa.list_(pa.list_(pa.int32())), [[1, None], None, []]),
    (
        "MAP<STRING, STRUCT<a: INT>>",
        pa.map_(pa.string(), pa.struct([("a", pa.int32())])),
        [("k", {"a": 1}), ("none", None)],
    ),
]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_deltalake_reads_every_type(client, tmp_path, mapping):
    names = [f"c {n}" if mapping == "name" else f"c{n}" for n in range(len(EVERY_TYPE))]
    typed = list(zip(names, EVERY_TYPE, strict=True))
    columns = ", ".join(f"`{name}` {ddl}" for name, (ddl, _, _) in typed)
    properties = f"TBLPROPERTIES ('delta.columnMapping.mode' = '{mapping}')"
    execute(client, f"CREATE TABLE t (id BIGINT, {columns}, v VARIANT) {properties}")
    arrays = {name: pa.array([value, None], arrow) for name, (_, arrow, value) in typed}
    staged, file = pa.table({"id": [1, 2], **arrays}), io.BytesIO()
    pq.write_table(staged, file)
    client.files.upload(f"{VOLUME}/f.parquet", io.BytesIO(file.getvalue()))
    execute(
        client,
        f"COPY INTO t FROM '{VOLUME}' FILEFORMAT = PARQUET "
        "FORMAT_OPTIONS ('datetimeRebaseMode' = 'CORRECTED')",
    )
    execute(client, "UPDATE t SET v = parse_json('true')")
    rows = read_delta(tmp_path / "tables/main/default/t")
    assert [row.pop("v")["value"] for row in rows] == [b"\x04", b"\x04"]
    assert rows == staged.to_pylist()


def test_deltalake_reads_a_long_log_from_its_checkpoint(client, tmp_path):
    execute(client, "CREATE TABLE t (id BIGINT, n BIGINT GENERATED ALWAYS AS IDENTITY, v VARIANT)")
    log = tmp_path / "tables/main/default/t/_delta_log"
    count = 0
    while not (log / "_last_checkpoint").exists():
        assert count < 1000, "no checkpoint was written"
        execute(client, f"INSERT INTO t (id) VALUES ({count})")
        count += 1
    (log / f"{1:020}.json").unlink()
    assert [row["id"] for row in read_delta(log.parent)] == list(range(count))
