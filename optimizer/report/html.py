"""`report.html`: a run as one page."""

from collections.abc import Mapping

from optimizer.core.result import Result, Trace
from optimizer.report import blocks, collection_sections, drafted, grid, rewrites, sections
from optimizer.report.certainty import certainty
from optimizer.report.change import change_sections
from optimizer.report.confirmation import confirmation
from optimizer.report.headline import label, why_stopped
from optimizer.report.next_step import next_step
from optimizer.report.pages import render_page

_LONGEST_LIST = 250


def report_html(result: Result, traces: Mapping[str, Trace]) -> str:
    return render_page(
        "report.html",
        result=result,
        ending=label(result),
        stopped=why_stopped(result),
        certainty=certainty(result),
        step=next_step(result),
        change=change_sections(result, _LONGEST_LIST, _LONGEST_LIST),
        confirmation=confirmation,
        panels=grid.panels(result, traces),
        blocks=blocks,
        sections=sections,
        collection=collection_sections,
        drafted=drafted,
        rewrites=rewrites,
        grid=grid,
    )
