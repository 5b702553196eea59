"""The databases that SQL is written for, and what each spells in its own way.

A template is in its database's own SQL, with bare names for the expressions that go into it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from sqlglot import exp, parse_one

from ucurve.errors import InputError
from ucurve.export.sql.nodes import Node, binary, by_band, number, text, whole
from ucurve.numerics.arrays import Floats
from ucurve.numerics.rounding import power_of_ten

# The white space that Python strips, less four control characters.
_SPACES = [*range(9, 14), 32, 0x85, 0xA0, 0x1680, *range(0x2000, 0x200B)]
_SPACES += [0x2028, 0x2029, 0x202F, 0x205F, 0x3000]
_NUMERAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9][0-9]?)?$"
# A table's numbers are looked up as whole ones of so many digits.
_DIGITS = 11
# With no arrays, they are cut out of strings of so many, since a long string is slow to cut.
_CELLS_A_STRING = 64


@cache
def _parsed(template: str, dialect: str) -> Node:
    return parse_one(template, dialect)


@dataclass(frozen=True)
class Dialect:
    """A database's templates. An empty one is something that it can't do."""

    name: str
    # Any column x as text that compares exactly, and such text s without its outer white space.
    as_text: str = "CAST(x AS TEXT)"
    trimmed: str = "TRIM(s)"
    # A column x, whose trimmed text is s, as a number, or NULL if it is none.
    by_value: str = "TRY_CAST(s AS DOUBLE)"
    has_nan: bool = False
    casts_booleans: bool = True
    # The seconds since 1970 of a time x, and of one with a zone; and those of a duration.
    seconds: str = ""
    zoned_seconds: str = ""
    duration: str = ""
    # A time x as a clock shows it, without and with a zone; and a UNIT of that, such as its month.
    clock: str = ""
    zoned_clock: str = ""
    part: str = "EXTRACT(UNIT FROM x)"
    units: Mapping[str, str] = field(default_factory=lambda: {"weekday": "DOW"})
    sunday: int = 0
    # An array of whole numbers, in which the first is at this position.
    array: str = ""
    first: int = 1
    # How many of some sorted starts are at most x.
    rank: str = ""
    most_bytes: float = np.inf

    def write(self, template: str, **parts: Node) -> Node:
        def filled(node: Node) -> Node:
            return parts[node.name].copy() if isinstance(node, exp.Column) else node

        return _parsed(template, self.name).transform(filled)

    def lookup(self, values: Floats, position: Node) -> Node:
        """The value at a position from 0. A CASE would be far longer, and slow to compile."""
        unit = power_of_ten(np.abs(values).max()) / 10 ** (_DIGITS - 1)
        cells = np.clip(np.round(values / unit), 1 - 10**_DIGITS, 10**_DIGITS - 1).astype(np.int64)
        if self.array:
            array = self.array.format(",".join(map(str, cells.tolist())))
            index = binary(exp.Add, position, whole(self.first)) if self.first else position
            cell: Node = exp.var(f"{array}[{index.sql(self.name)}]")
        else:
            width, starts, pieces = _DIGITS + 1, range(0, len(cells), _CELLS_A_STRING), []
            for start in starts:
                some = cells[start : start + _CELLS_A_STRING].tolist()
                at = binary(
                    exp.Add, binary(exp.Mul, position, whole(width)), whole(1 - start * width)
                )
                digits = text("".join(f"{cell:0{width}}" for cell in some))
                pieces.append(exp.Substring(this=digits, start=at, length=whole(width)))
            cell = self.on_one_line(
                exp.cast(by_band(position, starts[1:], pieces, right=False), "DOUBLE")
            )
        return binary(exp.Mul, cell, number(unit))

    def band(self, x: Node, cuts: Sequence[float]) -> Node:
        """The number of cuts that x is above."""
        if self.rank and cuts:
            starts = ",".join(map(repr, np.nextafter(cuts, np.inf).tolist()))
            return exp.var(self.rank.format(x=x.sql(self.name), starts=starts))
        bands = [whole(k) for k in range(len(cuts) + 1)]
        return self.on_one_line(by_band(x, cuts, bands, right=True))

    def on_one_line(self, node: Node) -> Node:
        """A node that pretty printing leaves alone."""
        return exp.var(node.sql(self.name))

    def identifier(self, name: str) -> str:
        """A name as the database holds it. Snowflake has an ordinary one in capitals."""
        is_ordinary = name.isascii() and name.isidentifier()
        return name.upper() if self.name == "snowflake" and is_ordinary else name

    def finished(self, query: Node) -> str:
        """A query's text."""
        if self.name == "tsql":
            query = query.transform(_for_sql_server)
        sql = str(query.sql(self.name, pretty=True))
        if self.name == "spark" and "${" in sql:
            raise InputError("Spark would take ${ in a name or a level for a variable.")
        if (size := len(sql.encode())) > self.most_bytes:
            raise InputError(
                f"The query has {size:,} bytes, and {self.name} takes {self.most_bytes:,}.",
                hint="Export a smaller model, such as the page.",
            )
        return sql


def _for_sql_server(node: Node) -> Node:
    """Text is Unicode only as N'...', and there are no boolean values."""
    if isinstance(node, exp.Boolean):
        return exp.cast(whole(node.this), exp.DataType.build("BIT", "tsql"))
    return (
        exp.National(this=node.name) if isinstance(node, exp.Literal) and node.is_string else node
    )


def _outer(space: str) -> str:
    """A quoted pattern for a class of characters at either end of some text."""
    return f"'^[{space}]+|[{space}]+$'"


_ANY_SPACE = r"\s\x0B\x85\p{Z}"
_WITH_ESCAPES = _outer(_ANY_SPACE.replace("\\", "\\\\"))
_IN_POSTGRES = _outer(r"\s\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000")
_IS_NUMERAL = "CASE WHEN s {} '" + _NUMERAL + "' THEN CAST(s AS {}) END"
_STANDARD_TIMES = {
    "seconds": "EXTRACT(EPOCH FROM CAST(x AS TIMESTAMP))",
    "zoned_seconds": "EXTRACT(EPOCH FROM CAST(x AS TIMESTAMPTZ))",
    "duration": "EXTRACT(EPOCH FROM x)",
    "clock": "CAST(x AS TIMESTAMP)",
    "zoned_clock": "(CAST(x AS TIMESTAMPTZ) AT TIME ZONE tz)",
}
_EPOCH = "CAST('1970-01-01' AS TIMESTAMP_NTZ)"

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "duckdb",
            trimmed=f"REGEXP_REPLACE(s, {_outer(_ANY_SPACE)}, '', 'g')",
            has_nan=True,
            array="CAST('[{}]' AS BIGINT[])",
            rank="LEN([s FOR s IN CAST('[{starts}]' AS DOUBLE[]) IF s <= {x}])",
            **_STANDARD_TIMES,  # type: ignore[arg-type]
        ),
        Dialect(
            "postgres",
            trimmed=f"REGEXP_REPLACE(s, {_IN_POSTGRES}, '', 'g')",
            by_value=_IS_NUMERAL.format("~", "DOUBLE PRECISION"),
            has_nan=True,
            casts_booleans=False,
            array="('{{{}}}'::BIGINT[])",
            rank="WIDTH_BUCKET(CAST({x} AS FLOAT8), '{{{starts}}}'::FLOAT8[])",
            **_STANDARD_TIMES,  # type: ignore[arg-type]
        ),
        Dialect(
            "sqlite",
            trimmed=f"TRIM(s, CHAR({', '.join(map(str, _SPACES))}))",
            # A cast takes the numeral at the start of any text, and text has only 15 digits.
            by_value=(
                "CASE WHEN TYPEOF(x) <> 'text' THEN x "
                "WHEN CAST(s AS TEXT) = CAST(s AS REAL) THEN CAST(s AS REAL) END"
            ),
            seconds="(STRFTIME('%s', x) + (STRFTIME('%f', x) - STRFTIME('%S', x)))",
            clock="(x)",
            part="STRFTIME('%UNIT', x)",
            units={"year": "Y", "month": "m", "day": "d", "weekday": "w", "hour": "H"},
        ),
        Dialect(
            "mysql",
            as_text="CAST(x AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin",
            trimmed=f"REGEXP_REPLACE(s, {_WITH_ESCAPES}, '')",
            by_value=_IS_NUMERAL.format("REGEXP", "DOUBLE"),
            seconds="TIMESTAMPDIFF(MICROSECOND, '1970-01-01', x) / 1e6",
            clock="(x)",
            part="UNIT(x)",
            units={"weekday": "DAYOFWEEK"},
            sunday=1,
        ),
        Dialect(
            "spark",
            as_text="CAST(x AS STRING)",
            trimmed=f"REGEXP_REPLACE(s, {_WITH_ESCAPES}, '')",
            has_nan=True,
            seconds=f"TIMESTAMPDIFF(MICROSECOND, {_EPOCH}, CAST(x AS TIMESTAMP_NTZ)) / 1e6",
            zoned_seconds="UNIX_MICROS(CAST(x AS TIMESTAMP)) / 1e6",
            duration=f"TIMESTAMPDIFF(MICROSECOND, {_EPOCH}, {_EPOCH} + x) / 1e6",
            clock="CAST(x AS TIMESTAMP_NTZ)",
            zoned_clock=(
                "CONVERT_TIMEZONE('UTC', tz, "
                f"TIMESTAMPADD(MINUTE, FLOOR(UNIX_SECONDS(CAST(x AS TIMESTAMP)) / 60), {_EPOCH}))"
            ),
            sunday=1,
            array="ARRAY({})",
            first=0,
            rank="SIZE(FILTER(FROM_JSON('[{starts}]', 'ARRAY<DOUBLE>'), s -> s <= {x}))",
        ),
        # These three are written from their manuals, and have never been run.
        Dialect(
            "bigquery",
            as_text="CAST(x AS STRING)",
            by_value="SAFE_CAST(s AS FLOAT64)",
            casts_booleans=False,
            most_bytes=1_000_000,
        ),
        Dialect(
            "snowflake",
            trimmed="TRIM(s, '{}')".format("".join(f"\\u{code:04x}" for code in _SPACES)),
            has_nan=True,
            casts_booleans=False,
            most_bytes=1_000_000,
        ),
        Dialect(
            "tsql",
            as_text="CAST(x AS NVARCHAR(MAX)) COLLATE Latin1_General_100_BIN2",
            trimmed=f"TRIM({' + '.join(f'NCHAR({code})' for code in _SPACES)} FROM s)",
            by_value="TRY_CAST(x AS FLOAT)",
        ),
    )
}
