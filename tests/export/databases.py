"""Run a model's SQL on a table in a real database, and compare it with ``predict``."""

import os
import sqlite3
from contextlib import closing
from datetime import date, datetime

import duckdb
import numpy as np
import polars as pl
from support import assert_close

# make test-postgres starts a server, and says where it is.
POSTGRES = os.environ.get("UCURVE_POSTGRES")
DIALECTS = ["postgres"] if POSTGRES else ["duckdb", "sqlite"]
_TYPES = {pl.Float64: "float8", pl.Int64: "int8", pl.Boolean: "bool", pl.Date: "date"}
_TYPES |= {pl.String: "text", pl.Duration: "interval"}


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
    return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)
