"""Apache Spark parses the statements that real loads send, and finds their names unchanged."""

import re

import pytest
from pyspark.errors import ParseException

TABLE = "main.default.t"
AWKWARD = ["it's", 'say "hi"', "back`tick", "back\\slash", "two words", "${x}", "a${env:HOME}b"]
WITH_REJECTS = 3


def parse(spark, statement):
    """Spark's plan. The parser substitutes `${x}` first, as it does for any statement."""
    if copy := re.fullmatch(r"COPY INTO \S+ FROM \((SELECT .* FROM) '[^']*'\) .*", statement, re.S):
        # Only Databricks has COPY INTO, but the query in it is Spark's.
        statement = f"{copy[1]} staged"
    return spark._jsparkSession.sessionState().sqlParser().parsePlan(statement)


def verbs(statements):
    return {" ".join(statement.split()[:2]) for statement in statements}


def test_the_parser_can_fail(spark):
    with pytest.raises(ParseException):
        parse(spark, "MERGE INTO t USING s WHEN MATCHED THEN DELETE")


def test_every_kind_of_statement_parses(spark, programs, recorder):
    columns = """
        id BIGINT NOT NULL, day DATE, at TIMESTAMP, wall TIMESTAMP_NTZ, price DECIMAL(9,2),
        name STRING, n INT DEFAULT 7, seq INT, v VARIANT, s STRUCT<list: ARRAY<VARIANT>>,
        m MAP<STRING, VARIANT>
    """
    key = {"id": 1, "day": "1000-01-01", "at": "2024-01-05", "wall": "2024-01-05", "price": "-0.05"}
    key["name"] = "it's ${x} \\"
    records = [
        {**key, "seq": 1, "v": {"a": 1}, "s": {"list": [1]}, "m": {"k": []}},
        {**key, "seq": 2, "op": "D"},
        {**key, "seq": 3, "n": 1},
        {**key, "id": 2, "seq": 1, "n": -1},
    ]
    feed = ["--table", TABLE, programs.write_records("feed.jsonl", records)]
    keys = [f"--key={name}" for name in key]
    changes = [*keys, "--sequence=seq", "--delete-when=op=D"]
    create = ["--create", "--columns", columns, "--cluster-by=id", "--property=owner's=a\\b"]
    programs.load(*feed, *create, "--new-fields=ignore", "--tracker=lineage", "--mode=replace")
    programs.sql(f"DELETE FROM {TABLE} WHERE n < 0")
    programs.sql(f"ALTER TABLE {TABLE} ADD CONSTRAINT sound CHECK (n >= 0)")
    programs.sql("CREATE EXTERNAL LOCATION spare URL 's3://b/spare' WITH (CREDENTIAL c)")
    programs.load(*feed, "--mode=delete", *keys)
    for flags in (
        ["--mode=merge", *changes],
        ["--mode=merge", *changes, "--ignore-nulls", "--temporary-table"],
        ["--mode=merge", *changes, "--temporary-location=spare"],
        ["--new-fields=add"],
    ):
        programs.load(*feed, *flags, status=WITH_REJECTS)
    programs.load(*feed, "--mode=update", *changes)

    for statement in recorder.statements:
        if not statement.startswith("VACUUM"):  # Delta adds it to Spark's grammar.
            parse(spark, statement)
    sent = {"CREATE TABLE", "ALTER TABLE", "COPY INTO", "MERGE INTO", "INSERT OVERWRITE"}
    assert verbs(recorder.statements) >= {*sent, "DELETE FROM", "DROP TABLE"}
    assert any("AS broken" in statement for statement in recorder.statements)


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_names_and_values_arrive_unchanged(spark, programs, recorder, text):
    record = {text: text, f"{text}!": f"{text}!"}
    feed = ["--table", TABLE, programs.write_records("feed.jsonl", [record])]
    programs.load(*feed, "--create", f"--property=note={text}")
    programs.load(*feed, "--mode=merge", f"--key={text}")
    assert programs.sql(f"SELECT * FROM {TABLE}") == [record]

    (create,) = (it for it in recorder.statements if it.startswith("CREATE"))
    (merge,) = (it for it in recorder.statements if it.startswith("MERGE"))
    # Spark resolves the definitions itself, and evaluates the merge's key range.
    definitions = re.search(r"\((.*)\) USING DELTA", create, re.S)[1]
    spark.sql("DROP TABLE IF EXISTS named")
    spark.sql(f"CREATE TABLE named ({definitions}) USING PARQUET")
    assert spark.table("named").columns == list(record)
    condition = re.search(r" AS s ON (.*?) WHEN ", merge, re.S)[1]
    spark.createDataFrame([tuple(record.values())], list(record)).createOrReplaceTempView("one")
    assert spark.sql(f"SELECT 1 FROM one AS t JOIN one AS s ON {condition}").count() == 1
    assert parse(spark, create).tableSpec().properties().apply("note") == text
