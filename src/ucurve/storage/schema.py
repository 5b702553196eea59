"""The keys under which each record is saved.

They are the file format. An attribute may be renamed freely, by giving its new name here beside
the key. To add a key its attribute needs a default, and any other change needs a migration.
"""

from dataclasses import fields

from ucurve.assess.drift import Histogram, Profile
from ucurve.assess.noise import Noise, Spread
from ucurve.assess.records import Curve, Estimate, Fit, FoldErrors, Validation
from ucurve.assess.smearing import Smearing
from ucurve.assess.unevenness import NoiseCurve
from ucurve.data.bases.basis import Poly
from ucurve.data.bases.bins import Bins, Gaps, Steps
from ucurve.data.bases.splines import Piecewise, Ramps, Smooth
from ucurve.data.encoding.design import Design, DesignTerm, Factor
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.offset import Offset
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.formula.syntax import Expression
from ucurve.data.reading.kinds import ColumnKind
from ucurve.engines.path import Move, Selection
from ucurve.errors import Note
from ucurve.methods.base import Method
from ucurve.methods.knn import KNNModel
from ucurve.methods.knn.index import Metric, Votes
from ucurve.methods.smoother.model import SplineModel
from ucurve.methods.tree.nodes import Nodes
from ucurve.models.averages import Averages, MainPart
from ucurve.models.base import Effect
from ucurve.models.covariates import Covariate
from ucurve.models.inference import Bands, Deviances, RobustErrors, SumsOfSquares
from ucurve.models.linear import LinearModel, LinearPredictor
from ucurve.models.outline import Driver, Outline, Span
from ucurve.models.rating import Banding, Rating, RatingTable
from ucurve.models.sums import TermModel
from ucurve.models.terms import Term
from ucurve.responses.classes import Classes
from ucurve.responses.distribution import Distribution
from ucurve.responses.evidence import Classified, OneClass
from ucurve.responses.links import CappedLog, Identity, Log, Logit
from ucurve.responses.multinomial import Softmax


def _keys(alike: str, **renamed: str) -> dict[str, str]:
    """Each key's attribute: of the same name for those that are ``alike``."""
    return {key: key for key in alike.split()} | renamed


SCHEMA: dict[type, dict[str, str]] = {
    Fit: _keys(
        "method recipe design curve point select loss validation baseline rows fingerprint "
        "notes selection evidence baseline_evidence estimate averages importance profile "
        "noise smearing rating outline passes",
        predictor="model",
    ),
    Note: _keys("code message columns"),
    # The data
    Recipe: _keys(
        "target predictors categorical weights missing task formula decimal date_format bases "
        "exposure offset counts time levels na_values kinds width verbatim calendar"
    ),
    ColumnKind: _keys("holds unit time_zone words"),
    Design: _keys("features terms intercept response offset"),
    Offset: _keys("terms columns"),
    Classes: _keys("labels type positive costs threshold"),
    Feature: _keys("name mean levels shares gaps low high expression is_date time_zone"),
    Expression: _keys("op args name number source"),
    DesignTerm: _keys("factors marked"),
    Factor: _keys("feature basis label full part"),
    Bins: _keys("size cuts groups"),
    Gaps: {},
    Ramps: _keys("edges table"),
    Poly: _keys("raw centre a b"),
    Steps: _keys("breaks right"),
    Piecewise: _keys("edges table"),
    Smooth: _keys("edges table"),
    # The models
    LinearModel: _keys("link predictors dropped inference", terms="own_terms"),
    LinearPredictor: _keys("level origin slopes centre bands column_df"),
    Bands: _keys("root df"),
    SumsOfSquares: _keys("rows intercept rss tss log_weights hat vif robust"),
    Deviances: _keys(
        "rows parameters null_parameters deviance null_deviance runaway dispersion "
        "log_likelihood has_scale robust"
    ),
    RobustErrors: _keys("se reason clusters df overall"),
    Averages: _keys("effects covered mains"),
    Effect: _keys("term covariate x effect se df output variable bands"),
    MainPart: _keys("features term"),
    Identity: {},
    Log: {},
    CappedLog: _keys("ceiling"),
    Logit: {},
    Softmax: _keys("classes modelled absent unseen"),
    SplineModel: _keys("link knots W Wy level q sigma df_residual"),
    TermModel: _keys("link level summands"),
    Term: _keys("factors coefficients centre is_pure df"),
    Covariate: _keys("feature part"),
    KNNModel: _keys("k metric points votes"),
    Metric: _keys("scales caps"),
    Votes: _keys("tallies smoothing prior_weight prior_total"),
    Nodes: _keys("column right threshold cut sides_from value rows risk link sides"),
    # How the model was chosen, and how well it did
    Selection: _keys("terms moves"),
    Move: _keys("enters term df score"),
    Validation: _keys("scheme folds repeats grouped seed"),
    Curve: _keys("columns folds choices coefficients terms"),
    FoldErrors: _keys("labels repeat rows errors"),
    Noise: _keys("sizes spread is_uneven weight doubts"),
    Spread: _keys("scale scores"),
    NoiseCurve: _keys("knots values feature elsewhere"),
    Estimate: _keys("error low high se"),
    Classified: _keys("confusion log_loss brier each"),
    OneClass: _keys("auc roc calibration cutoffs"),
    # What it keeps of its training rows
    Profile: _keys("histograms moments"),
    Histogram: _keys("cuts counts mean"),
    Smearing: _keys("name rate scale shift lift variance uneven"),
    Outline: _keys("drivers pairs rows mean misses"),
    Driver: _keys("spans means margins"),
    Span: _keys("variable x shares low high inside"),
    Rating: _keys("base totals error tables"),
    RatingTable: _keys("name bands points totals errors"),
    Banding: _keys("name levels cuts right gaps is_date"),
}


def keys_of(cls: type) -> dict[str, str] | None:
    """A record's attribute for each key, or None if it is never saved."""
    if issubclass(cls, Method | Distribution):  # Settings keep their names.
        return {field.name: field.name for field in fields(cls)}
    return SCHEMA.get(cls)
