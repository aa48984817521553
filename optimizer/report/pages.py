"""Render a self-contained HTML page from `templates/`, where each page extends `base.html`."""

from functools import cache
from typing import TYPE_CHECKING

from optimizer.report import phrases
from optimizer.report.text import one_line, visible
from optimizer.report.word_diff import word_diff

if TYPE_CHECKING:
    from jinja2 import Environment


def render_page(template: str, **context: object) -> str:
    """Every value is escaped, and its control characters are spelled out."""
    return _environment().get_template(template).render(context)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("optimizer.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a subclass of str, and comes only from our own macros.
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.globals.update(phrases=phrases, word_diff=word_diff)
    environment.filters.update(one_line=one_line, kind=lambda block: type(block).__name__)
    return environment
