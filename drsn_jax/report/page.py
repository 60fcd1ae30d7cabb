"""One self-contained HTML page. All text is escaped here, and figures are embedded as images."""

import base64
import html
import io
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from drsn_jax.io.outputs import written_whole
from drsn_jax.report.style import styled
from drsn_jax.report.tables import Table
from drsn_jax.report.terminal import printable

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 62rem; margin: 0 auto;
       padding: 1rem 1rem 4rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d8dee6; }
figure { margin: 1.5rem 0; }
figure div { overflow-x: auto; }
img { display: block; max-width: 100%; min-width: 30rem; }
figcaption { color: #4d5866; font-size: .9rem; margin: .3rem 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9rem; }
th, td { padding: .25rem .7rem; text-align: right; white-space: nowrap; border-bottom: 1px solid #e6eaef; }
tr > :first-child { text-align: left; padding-left: 0; }
"""


class Heading(NamedTuple):
    text: str


class Picture(NamedTuple):
    figure: Figure
    caption: str


Block = Heading | Picture | Table | str


def render_page(title: str, blocks: Iterable[Block]) -> str:
    """A string among the `blocks` is a paragraph."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{_tag('title', title)}\n<style>{_STYLE}</style>\n{_tag('h1', title)}\n"
        + "\n".join(map(_render, blocks))
        + "\n</html>\n"
    )


def write_figure(path: Path, figure: Figure) -> None:
    with written_whole(path) as draft:
        draft.write_bytes(figure_bytes(figure, path.suffix[1:].lower()))


@styled
def figure_bytes(figure: Figure, image_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=image_format, dpi=110)
    return buffer.getvalue()


def _render(block: Block) -> str:
    match block:
        case Heading(text):
            return _tag("h2", text)
        case Picture(figure, caption):
            source = "data:image/svg+xml;base64," + base64.b64encode(figure_bytes(figure, "svg")).decode()
            image = f'<img alt="{html.escape(caption)}" src="{source}">'
            return f"<figure><div>{image}</div>{_tag('figcaption', caption)}</figure>"
        case Table(title, header, rows):
            lines = [_row("th", header), *(_row("td", row) for row in rows)]
            return f"<figure>{_tag('figcaption', title)}<div><table>{''.join(lines)}</table></div></figure>"
    return _tag("p", block)


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(_tag(tag, cell) for cell in cells)}</tr>\n"


def _tag(name: str, text: str) -> str:
    return f"<{name}>{html.escape(printable(text))}</{name}>"
