"""The HTML page, in Chromium."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from edgehost.report.files import render
from support.sweeps import full_row, report, row

MARKUP = '</title></svg><img src=x><script>document.title="ran"</script>" onload="'

# Shows the page in frames of two widths, and writes what the browser made of it into its own body.
PROBE = """<body><script>
onload = () => document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const sticksOut = mark => {
    const inner = mark.getBoundingClientRect(), outer = mark.ownerSVGElement.getBoundingClientRect();
    return Math.max(outer.left - inner.left, inner.right - outer.right, outer.top - inner.top,
                    inner.bottom - outer.bottom) > 16;
  };
  const centre = mark => mark.getBoundingClientRect().x;
  return {
    title: page.title,
    text: page.body.innerText,
    charts: all("figure:has(svg)").map(figure => figure.className),
    active: all("script, img, link, iframe, [src], [href], [onload]").length,
    fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    strays: all("svg > *").filter(sticksOut).map(mark => mark.outerHTML),
    medians: all(".distributions circle").map(centre),
    colours: all(".distributions circle").map(dot => frame.contentWindow.getComputedStyle(dot).fill),
  };
}));
</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on PATH.")
    same = {"model": f"{MARKUP}.tflite", "device": MARKUP}
    rows = [
        full_row(MARKUP),
        row(**same, median=40, error={"relative_l2": 0}),
        row(**same, threads=4, median=400),
    ]
    found = report(*rows, notes=[MARKUP], devices={MARKUP: {"build": MARKUP}}).against(
        report(row(**same, median=20))
    )
    folder, page = tmp_path_factory.mktemp("page"), html.escape(render(found, ".html"))
    frames = "".join(f'<iframe width={width} height=900 srcdoc="{page}"></iframe>' for width in (1200, 380))
    (folder / "probe.html").write_text(f'<meta charset="utf-8">{PROBE}{frames}', "utf-8")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [chromium, *flags, "--dump-dom", (folder / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


def test_the_five_charts_and_the_gate_are_drawn(seen):
    assert sorted(seen[0]["charts"]) == ["distributions", "layers", "partitions", "timeline", "tradeoff"]
    assert "100.0% slower, from 20 ms to 40 ms" in seen[0]["text"]


def test_medians_lie_on_a_logarithmic_axis_in_their_verdicts_colours(seen):
    at_4, at_40, at_400 = seen[0]["medians"]
    assert at_40 - at_4 == pytest.approx(at_400 - at_40, abs=1)
    assert at_40 - at_4 > 100
    wrong, passed, also_passed = seen[0]["colours"]
    assert wrong != passed == also_passed


def test_names_stay_text_and_nothing_is_fetched(seen):
    assert (seen[0]["active"], seen[0]["fetched"]) == (0, 0)
    assert MARKUP in seen[0]["title"]
    assert MARKUP in seen[0]["text"]


def test_it_fits_a_desk_and_a_phone(seen):
    assert [(view["overflow"], view["strays"]) for view in seen] == [(0, []), (0, [])]
