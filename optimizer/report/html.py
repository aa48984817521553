"""`report.html`: a run as one page."""

from collections.abc import Mapping

from optimizer.model.result import Result, Trace
from optimizer.report import blocks, collection_sections, grid, sections
from optimizer.report.pages import render_page


def report_html(result: Result, traces: Mapping[str, Trace]) -> str:
    return render_page(
        "report.html",
        result=result,
        panels=grid.panels(result, traces),
        blocks=blocks,
        sections=sections,
        collection=collection_sections,
        grid=grid,
    )
