"""Run a model's SQL on a table in a real database, and compare it with ``predict``."""

import os
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from functools import cache
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl
from support import assert_close

# make test-postgres and make test-mysql start a server, and say where it is.
POSTGRES, MYSQL = os.environ.get("UCURVE_POSTGRES"), os.environ.get("UCURVE_MYSQL")
SERVERS = {"postgres": POSTGRES, "mysql": MYSQL, "spark": os.environ.get("UCURVE_SPARK")}
DIALECTS = [dialect for dialect, is_there in SERVERS.items() if is_there] or ["duckdb", "sqlite"]
_TYPES = {pl.Float64: "float8", pl.Int64: "int8", pl.Boolean: "bool", pl.Date: "date"}
_TYPES |= {pl.String: "text", pl.Duration: "interval", pl.Float32: "float4"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def run(sql, table, dialect, name="data"):
    if dialect == "duckdb":
        with duckdb.connect(config={"threads": 1}) as db:
            db.register("given", table.to_arrow())
            db.execute(f"CREATE TABLE {quoted(name)} AS SELECT * FROM given")
            return _frame(db.execute(sql))
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, table.columns))})")
            rows = [
                [str(c) if isinstance(c, date | datetime) else c for c in r] for r in table.rows()
            ]
            db.executemany(
                f"INSERT INTO {quoted(name)} VALUES ({','.join('?' * table.width)})", rows
            )
            return _frame(db.execute(sql))
    return {"postgres": _postgres, "mysql": _mysql, "spark": _spark}[dialect](sql, table, name)


def _mysql(sql, table, name):
    import pymysql

    def quoted(name):
        return "`" + name.replace("`", "``") + "`"

    types = _TYPES | {pl.Datetime: "datetime(6)", pl.Duration: "time"}
    table = table.fill_nan(None)  # It has no NaN.
    with pymysql.connect(unix_socket=MYSQL, user="root") as db, db.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE IF NOT EXISTS test{os.getpid()}")
        cursor.execute(f"USE test{os.getpid()}")
        columns = ", ".join(f"{quoted(c.name)} {types[c.dtype.base_type()]}" for c in table)
        # InnoDB can't hold a row of a thousand numbers.
        cursor.execute(
            f"CREATE TEMPORARY TABLE {quoted(name)} ({columns}) ENGINE=MyISAM"
        )  # For wide rows.
        rows = ", ".join(f"({', '.join(map(db.escape, row))})" for row in table.rows())
        cursor.execute(f"INSERT INTO {quoted(name)} VALUES {rows}")
        cursor.execute(sql)
        return _frame(cursor)


@cache
def _spark_session():
    from pyspark.sql import SparkSession

    # Its own time zone is not UTC, which must change nothing.
    settings = {"spark.ui.enabled": "false", "spark.sql.session.timeZone": "Europe/Paris"}
    settings |= dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()


def _spark(sql, table, name):
    with TemporaryDirectory() as folder:
        spans = [column.name for column in table if column.dtype == pl.Duration]
        table.with_columns(pl.col(spans).dt.total_microseconds()).write_parquet(f"{folder}/t")
        rows = _spark_session().read.parquet(f"{folder}/t")
        for span in spans:
            rows = rows.withColumn(span, rows[span] * timedelta(microseconds=1))
        rows.createOrReplaceTempView("`" + name.replace("`", "``") + "`")
        result = _spark_session().sql(sql)
        return pl.DataFrame(
            list(map(tuple, result.collect())),
            result.columns,
            orient="row",
            infer_schema_length=None,
        )


def _postgres(sql, table, name):
    import psycopg

    with psycopg.connect(POSTGRES) as db, db.cursor() as cursor:
        columns = ", ".join(f"{quoted(c.name)} {_postgres_type(c.dtype)}" for c in table)
        cursor.execute(f"CREATE TEMP TABLE {quoted(name)} ({columns})")
        with cursor.copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in table.rows():
                copy.write_row(row)
        return _frame(cursor.execute(sql))


def assert_same_in_sql(model, table, dialects=DIALECTS, name="data", **options):
    table = table.with_columns(id=np.arange(len(table)))
    for dialect in dialects:
        found = run(model.to_sql([name], dialect, keep="id", **options), table, dialect, name)
        found, expected = found.sort("id"), model.predict(table, **options)
        if hasattr(model, "classes"):
            assert found["prediction"].to_list() == expected.tolist(), dialect
            assert_close(found[:, 2:], model.predict_proba(table), 1e-9, dialect)
        else:
            np.testing.assert_allclose(found["prediction"], expected, 1e-9, 1e-9, err_msg=dialect)


def _postgres_type(dtype):
    if dtype == pl.Datetime:
        return "timestamptz" if dtype.time_zone else "timestamp"
    return _TYPES[dtype.base_type()]


def _frame(cursor):
    names = [each[0] for each in cursor.description]
    return pl.DataFrame(list(cursor.fetchall()), names, orient="row", infer_schema_length=None)
