"""Filling in the page."""

from base64 import b64encode
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nbv_planner.common.files import atomic_path
from nbv_planner.fusion.model import Model
from nbv_planner.fusion.texture import Textured
from nbv_tools.job.log import ScanLog
from nbv_tools.report import charts, wording
from nbv_tools.report.scene import Scene


def write_report(path: Path, log: ScanLog, model: Model, textured: Textured | None = None) -> None:
    """`textured` is that of the model's open mesh, if it has been made already."""
    templates = Environment(
        loader=PackageLoader("nbv_tools.report", ""), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["length_in_words"] = wording.length
    gate = wording.gate_name(log.settings.options)
    page = templates.get_template("page.html.j2").render(
        name=Path(log.settings.object).name,
        log=log,
        stop_reason=wording.STOP_REASONS[log.stop],
        next_placement=_next_placement(path.parent, log),
        size=wording.size(log),
        figures=wording.figures(log),
        files=wording.file_uses(log),
        gate=gate,
        explanations=[wording.explain(step, gate) for step in log.steps],
        corrections=wording.pose_corrections(log),
        coverage_chart=charts.coverage_chart(log),
        gate_chart=charts.gate_chart(log, gate),
        scene=Scene(log, model).data(textured),
        meshcat=_meshcat_js(),
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _next_placement(folder: Path, log: ScanLog) -> str | None:
    """Its picture as a URL that holds the picture, so that the page stands alone."""
    if not (log.model and log.model.next_placement):
        return None
    picture = (folder / log.model.next_placement.picture).read_bytes()
    return "data:image/png;base64," + b64encode(picture).decode()


def _meshcat_js() -> str:
    """MeshCat's viewer, for the three.js that it exports. Importing it would load IPython."""
    meshcat = find_spec("meshcat")
    assert meshcat and meshcat.origin, "meshcat is not installed"
    return (Path(meshcat.origin).parent / "viewer/dist/main.min.js").read_text(encoding="utf-8")
