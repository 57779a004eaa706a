"""A report as one HTML page, with no script and nothing to fetch."""

import time
from collections import Counter

import jinja2

from edgehost.report import outline
from edgehost.report.page import charts
from edgehost.report.rack import gpu_names
from edgehost.report.text import printable
from edgehost.results import Report, Verdict

OPEN_GROUPS = 6  # A page with more starts with all but the first folded.


def render_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    groups = outline.groups(report)
    counts = Counter(result.verdict for result in report.results)
    page = environment.get_template("page.html").render(
        report=report,
        groups=groups,
        is_unfolded=len(groups) <= OPEN_GROUPS,
        models=list(dict.fromkeys(group.model for group in groups)),
        device_count=len({group.device for group in groups}),
        verdicts={verdict.value: counts[verdict] for verdict in Verdict if counts[verdict]},
        created=time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(report.created)) if report.created else "",
        devices=_devices(report),
        outline=outline,
        charts=charts.charts,
    )
    return printable(page) + "\n"


def _devices(report: Report) -> outline.Table | None:
    gpus = gpu_names(report)
    rows = [
        {
            "device": name,
            "model": facts.get("model") or "",
            "hardware serial": facts.get("hardware_serial") or "",
            "chip": facts.get("soc") or "",
            "GPU": "" if gpus.get(name) in (None, "unknown", facts.get("soc")) else gpus[name],
            "API": str(facts.get("api") or ""),
            "build": facts.get("build") or "",
        }
        for name, facts in report.devices.items()
    ]
    return outline.Table.of("Devices", rows) if rows else None
