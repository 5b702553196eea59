"""The query: subqueries take a table's columns to features, to sums, and to the prediction."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from sqlglot import exp

from ucurve.assess.records import Fit
from ucurve.data.encoding.features import UNSEEN
from ucurve.errors import AbsentError, InputError, check_choice
from ucurve.export.sql.columns import SOURCE, Columns
from ucurve.export.sql.dialects import DIALECTS, Dialect
from ucurve.export.sql.features import encoded, offset_of, undefined
from ucurve.export.sql.lines import page_sums
from ucurve.export.sql.models import SqlInputs, leaves, linear_predictors
from ucurve.export.sql.nodes import (
    NULL,
    Node,
    binary,
    by_band,
    case,
    cast,
    clipped,
    is_null,
    minus,
    name,
    number,
    over,
    text,
    times,
    total,
    whole,
)
from ucurve.methods.tree.nodes import Nodes
from ucurve.models.page import page_of
from ucurve.models.sums import SumOfTerms
from ucurve.responses.classes import Classes
from ucurve.responses.families import Numeric
from ucurve.responses.links import LARGEST_LOG, CappedLog, Identity, Link, Log, Logit
from ucurve.responses.multinomial import Softmax
from ucurve.responses.ordinal import Cumulative
from ucurve.summaries.smearing import Smearing
from ucurve.summaries.unevenness import NoiseCurve

# PostgreSQL allows a query 1,664 columns.
_MOST_COLUMNS = 1_600
# Not far beyond this, exp overflows or underflows, and PostgreSQL takes either for an error.
_LARGEST_EXPONENT = 600.0

Stage = Mapping[str, Node]


def to_sql(
    fit: Fit, table: Sequence[str], dialect: str, keep: Sequence[str], smearing: Smearing | None
) -> str:
    """A model's query. ``table`` has the parts of a name, and the ``keep`` columns come first."""
    check_choice("dialect", dialect, DIALECTS)
    model, design = fit.model, fit.design
    if not isinstance(model, SumOfTerms | Nodes):
        raise AbsentError(
            f"A {fit.method.label} model can't be written as SQL.",
            hint="Linear, additive and pairwise models can, and so can trees.",
        )
    columns = Columns(
        fit.recipe, DIALECTS[dialect], {f.name: f for f in design.features if not f.expression}
    )
    inputs, offset = SqlInputs(design, columns), exp.column("shift")
    if isinstance(model, Nodes):
        stages = _from_leaves(leaves(model, inputs), fit, offset)
    else:
        page = page_of(model)
        sums = page_sums(page, inputs) if page else linear_predictors(model, inputs)
        stages = _from_sums(sums, model.link, fit, offset)
    axis = _noise_axis(smearing, inputs)
    if design.classes is not None:
        result = _classified(design.classes)
    else:
        mean: Node = exp.column("mean")
        if getattr(design.response, "is_floored", False):
            mean = case([(binary(exp.LT, mean, number(0)), number(0))], mean)
        x = exp.column("axis") if axis else mean
        result = {"prediction": cast(_original(mean, x, smearing) if smearing else mean, "DOUBLE")}
    if clash := result.keys() & set(keep):
        raise InputError(f"Can't keep {min(clash)!r}: the output has a column of that name.")

    # In PostgreSQL the stages are a lateral subquery of each row, so that a view can use an index.
    source, is_lateral = _table(table, columns.dialect), dialect == "postgres"
    named = {column: columns.raw(column) for column in keep}
    kept = {} if is_lateral else {f"keep{k}": x for k, x in enumerate(named.values())}
    carried = kept | axis | {"shift": _shift(fit, columns)}
    query = None if is_lateral else source
    for added in filter(None, (columns.trimmed, columns.holidays)):
        query = _select(added, query)
        query.set("expressions", [exp.column(exp.Star(), SOURCE), *query.expressions])
        query = _subquery(query, dialect)
    query = _select(carried | inputs.features, query)
    if inputs.bins:
        carried |= {} if page_of(model) else inputs.features
        query = _select(_passed(carried) | inputs.bins, _subquery(query, dialect))
    for stage in stages:
        query = _select({**_passed(kept | axis), **stage}, _subquery(query, dialect))
    if not is_lateral:
        named = dict(zip(keep, _passed(kept).values(), strict=True))
        return columns.dialect.finished(_select(named | result, _subquery(query, dialect), name))
    query = _select(result, _subquery(query, dialect), name)
    lateral = exp.Lateral(
        this=exp.Subquery(this=query), alias=exp.TableAlias(this=exp.to_identifier("s"))
    )
    named |= {
        column: exp.Column(this=name(column), table=exp.to_identifier("s")) for column in result
    }
    return columns.dialect.finished(
        _select(named, source, name).join(lateral, join_type="cross", copy=False)
    )


def _shift(fit: Fit, columns: Columns) -> Node:
    """The offset, or 0; and NULL in a row that ``predict`` would refuse."""
    design = fit.design
    offset = offset_of(design.offset, columns) if design.offset else number(0)
    faults = (undefined(design.features[j], columns) for j in sorted(fit.model.features(design)))
    return case(((fault, NULL) for fault in faults if fault is not None), offset)


def _from_sums(sums: list[Node], link: Link, fit: Fit, offset: Node) -> list[Stage]:
    if isinstance(link, Cumulative):
        # The chance of each rating or a lower one, and then the differences.
        gaps = (binary(exp.Sub, number(cut), exp.column("eta")) for cut in link.thresholds)
        below = {f"below{c}": _inverse(Logit(), gap) for c, gap in enumerate(gaps)}
        ends = pairwise([number(0), *_passed(below).values(), number(1)])
        chances = {f"p{c}": binary(exp.Sub, high, low) for c, (low, high) in enumerate(ends)}
        return [{"eta": cast(total([sums[0], offset]), "DOUBLE")}, below, chances]
    if not isinstance(link, Softmax):
        eta = exp.column("eta")
        stage = {"eta": sums[0], "shift": offset}
        return [stage, {"mean": _shifted(_inverse(link, eta), fit, offset, eta)}]
    logits = dict(zip(link.outputs, sums, strict=True))
    shifted = min(fit.design.response.shown.entries)
    logits[shifted] = total([logits.get(shifted, number(0)), offset])
    etas = {f"eta{c}": cast(logits.get(c, number(0)), "DOUBLE") for c in range(link.classes)}
    # Each probability is 1 / Σ exp(another's logit − its own), which can't overflow once clipped.
    columns = list(_passed(etas).values())
    odds = [[_exp(binary(exp.Sub, b, a)) for b in columns if b is not a] for a in columns]
    shares = {f"p{c}": over(number(1), total([number(1), *row])) for c, row in enumerate(odds)}
    return [etas, shares]


def _from_leaves(values: list[Node], fit: Fit, offset: Node) -> list[Stage]:
    if len(values) == 1:
        return [{"mean": _shifted(values[0], fit, offset, None)}]
    return [{f"p{c}": cast(total([leaf, offset]), "DOUBLE") for c, leaf in enumerate(values)}]


def _exp(x: Node) -> Node:
    return exp.Exp(this=clipped(x, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _inverse(link: Link, eta: Node) -> Node:
    if isinstance(link, Identity):
        return eta
    if isinstance(link, Logit):
        return over(number(1), total([number(1), _exp(binary(exp.Sub, number(0), eta))]))
    if isinstance(link, Log):
        ceiling = link.ceiling if isinstance(link, CappedLog) else LARGEST_LOG
        return exp.Exp(this=clipped(eta, -LARGEST_LOG, ceiling))
    raise InputError(f"SQL can't be written for the link {link.kind!r}.")


def _shifted(mean: Node, fit: Fit, offset: Node, eta: Node) -> Node:
    """A mean with its offset, on the scale of the response's own link."""
    response = fit.design.response
    assert isinstance(response, Numeric)
    if fit.design.offset is None or isinstance(response.link, Identity):
        return total([mean, offset])
    if isinstance(response.link, Log):
        return times(mean, _inverse(Log(), offset))
    return _inverse(response.link, total([eta, offset]))


def _noise_axis(back: Smearing | None, inputs: SqlInputs) -> dict[str, Node]:
    """The feature that the noise varies with, if there is one; NULL for a gap or a new level."""
    if back is None or back.uneven is None or back.uneven.feature is None:
        return {}
    feature = inputs.design.features[back.uneven.feature]
    x = encoded(feature, inputs.columns)
    return {"axis": exp.Nullif(this=x, expression=whole(UNSEEN)) if feature.levels else x}


def _along(curve: NoiseCurve, x: Node) -> Node:
    knots, values = curve.knots, curve.values
    slopes = np.diff(values) / np.diff(knots)
    lines = zip(values, slopes, knots, strict=False)
    pieces = [total([number(v), times(number(slope), minus(x, knot))]) for v, slope, knot in lines]
    pieces = [number(values[0]), *pieces, number(values[-1])]
    inside = by_band(x, knots.tolist(), pieces, right=False)
    return case([(is_null(x), number(curve.elsewhere))], inside)


def _original(z: Node, x: Node, back: Smearing) -> Node:
    """The mean in original units, under noise that may vary with x."""
    lift, variance = number(back.lift), number(back.variance)
    if back.uneven is not None:
        values = _along(back.uneven, x)
        lift, variance = (values, variance) if back.rate else (lift, values)
    z = total([z, lift])
    if back.rate:
        y = _inverse(Log(), times(number(back.rate), z))
    else:
        y = case([(binary(exp.LT, z, number(0)), number(0))], times(z, z))
    return over(minus(total([y, variance]), back.shift), number(back.scale))


def _classified(classes: Classes) -> dict[str, Node]:
    """The class that reaches the threshold, or else the first of least expected cost."""
    p = [exp.column(f"p{c}") for c in range(len(classes))]
    labels = [_literal(label, classes.type) for label in classes.labels]
    branches = [(is_null(p[0]), NULL)]
    if classes.threshold is not None and (positive := classes.positive) is not None:
        branches.append((binary(exp.GTE, p[positive], number(classes.threshold)), labels[positive]))
        decision = case(branches, labels[1 - positive])
    else:
        costs = -np.eye(len(p)) if classes.costs is None else classes.costs
        tie = 1e-12 * np.abs(costs).max()
        expected = [
            total(times(number(c), q) for c, q in zip(column, p, strict=True) if c)
            for column in costs.T
        ]
        for k, label in enumerate(labels[:-1]):
            no_more = (binary(exp.LTE, expected[k], minus(e, -tie)) for e in expected[k + 1 :])
            branches.append((binary(exp.And, *no_more), label))
        decision = case(branches, labels[-1])
    return {"prediction": decision} | {f"p_{c}": q for c, q in zip(classes.labels, p, strict=True)}


def _literal(label: str, kind: str) -> Node:
    if kind == "bool":
        return exp.Boolean(this=label == "true")
    if kind == "int":
        return whole(int(label))
    return number(float(label)) if kind == "float" else text(label)


def _table(parts: Sequence[str], dialect: Dialect) -> Node:
    if not 0 < len(parts) <= 3 or not all(parts):
        raise InputError(
            f"{'.'.join(parts)!r} is no table's name.", hint="Give table or schema.table."
        )
    names = dict(
        zip(
            ("this", "db", "catalog"),
            (name(dialect.identifier(part)) for part in reversed(parts)),
            strict=False,
        )
    )
    return exp.Table(**names, alias=exp.TableAlias(this=exp.to_identifier(SOURCE)))


def _passed(stage: Stage) -> dict[str, Node]:
    return {alias: exp.column(alias) for alias in stage}


def _select(stage: Stage, source: Node, quote: Callable[[str], Node] = exp.to_identifier) -> Node:
    if len(stage) > _MOST_COLUMNS:
        raise InputError(f"The query needs {len(stage):,} columns; the limit is {_MOST_COLUMNS:,}.")
    columns = [exp.Alias(this=node, alias=quote(alias)) for alias, node in stage.items()]
    query = exp.Select(expressions=columns)
    return query if source is None else query.from_(source, copy=False)


def _subquery(query: Node, dialect: str) -> Node:
    # Else these two would paste a column's whole expression in wherever it is used.
    if dialect in ("postgres", "sqlite"):
        query = query.offset(0, copy=False)
    return exp.Subquery(this=query, alias=exp.TableAlias(this=exp.to_identifier(SOURCE)))
