"""Methods by name: ours, and those that other packages add."""

from importlib.metadata import EntryPoint, entry_points

from nbv_planner.errors import InputError
from nbv_planner.planning.options import Options
from nbv_planner.planning.scorers.base import Scorer
from nbv_planner.views import ViewSpace

DEFAULT_METHOD = "bayesian-pc-nbv"
PLUGIN_GROUP = "nbv.scorers"

# Named, not imported, so that torch loads only for a method that needs it.
_BUILT_IN = {
    "bayesian-pc-nbv": "any_view:BayesianPcNbv",
    "pc-nbv": "learned:PcNbv",
    "db-nbv": "learned:DbNbv",
    "nbv-net": "learned:NbvNet",
    "nbv-net-regression": "learned:NbvNetRegression",
    "visibility-net": "any_view:VisibilityNet",
    "area-factor": "volumetric:AreaFactor",
    "rear-side": "volumetric:RearSide",
    "rear-side-entropy": "volumetric:RearSideEntropy",
    "farthest": "blind:Farthest",
    "random": "blind:Random",
}
METHODS = tuple(_BUILT_IN)


def build_scorer(method: str, views: ViewSpace, options: Options) -> Scorer:
    if method == DEFAULT_METHOD and options.weights:
        from nbv_planner.planning.scorers.learned import FixedBayesianPcNbv, weights_at

        if not weights_at(options.weights)[1].shape.takes_any_view:
            return FixedBayesianPcNbv(views, options)
    scorer = scorer_class(method)(views, options)
    if options.weights and method in METHODS and not hasattr(scorer, "network"):
        raise InputError(f"the method {method} takes no weights")
    return scorer


def scorer_class(method: str) -> type[Scorer]:
    """The scorer of a built-in name, an installed plug-in's name, or `module:Class`."""
    if method in _BUILT_IN:
        target = f"nbv_planner.planning.scorers.{_BUILT_IN[method]}"
        return EntryPoint(method, target, PLUGIN_GROUP).load()
    plugins = {plugin.name: plugin.value for plugin in entry_points(group=PLUGIN_GROUP)}
    target = plugins.get(method, method)
    if not isinstance(target, str) or ":" not in target:
        raise InputError(
            f"unknown method {method!r}; choose from {', '.join([*METHODS, *plugins])}, "
            "or give module:Class"
        )
    try:
        found = EntryPoint(method, target, PLUGIN_GROUP).load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load the method {method!r}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, Scorer)):
        raise InputError(f"the method {method!r} is not a subclass of nbv_planner.Scorer")
    return found
