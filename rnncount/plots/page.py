"""The parts of a self-contained report page. Each returns HTML, and escapes the text that it is given."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

_CSS = """body{font:16px/1.5 system-ui,sans-serif;max-width:75rem;margin:2rem auto;padding:0 1rem;color:#222}
table{border-collapse:collapse}td,th{border-bottom:1px solid #ccc;padding:.35rem .7rem;text-align:left}
img{max-width:100%}figure{margin:2rem 0}"""


def page(title: str, parts: Iterable[str], css: str = "") -> str:
    """A whole page. `parts` are HTML already."""
    head = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_CSS}{css}</style></head>"
    )
    return "\n".join([head, "<body>", elements("h1", title), *parts, "</body></html>\n"])


def elements(tag: str, *texts: Any) -> str:
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)


def picture(png: bytes, caption: str) -> str:
    image = f'<img alt="{escape(caption)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
    return f"<figure>{image}{elements('figcaption', caption)}</figure>"


def settings_table(settings: Mapping[str, Any]) -> str:
    rows = "".join(f"<tr>{elements('td', name, value)}</tr>" for name, value in settings.items())
    return f"<details><summary>Settings</summary><table>{rows}</table></details>"
