"""Render a self-contained HTML page from `templates/`, where each page extends `base.html`."""

from functools import cache
from typing import TYPE_CHECKING

from optimizer.report import phrases
from optimizer.report.text import visible, visible_line
from optimizer.report.word_diff import word_diff

if TYPE_CHECKING:
    from jinja2 import Environment


def render_page(template: str, package: str = "optimizer.report", /, **context: object) -> str:
    """Every value is escaped, and its control characters are spelled out.

    `package` may have a `templates/` of its own.
    """
    return _environment(package).get_template(template).render(context)


@cache
def _environment(package: str) -> "Environment":
    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("optimizer.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a subclass of str, and comes only from our own macros.
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.globals.update(phrases=phrases, word_diff=word_diff)
    environment.filters.update(visible_line=visible_line, kind=lambda block: type(block).__name__)
    return environment
