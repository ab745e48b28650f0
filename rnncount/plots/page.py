"""The parts of a self-contained report page. Each returns HTML, and escapes the text that it is given."""

import base64
import dataclasses
import zlib
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from rnncount.core.settings import show_value
from rnncount.counting.settings import ONLY_FOR_COUNTING, Settings
from rnncount.plots.style import DPI

_PIXELS_AN_INCH = 52  # the fewest at which a figure's 12-point type can still be read
_PHONE_INCHES = 7  # a wider figure is shown on a phone a panel at a time
_MARGIN_INCHES = 0.06
_CSS = """
body{font:16px/1.5 system-ui,sans-serif;max-width:75rem;margin:2rem auto;padding:0 1rem;color:#222}
h1{line-height:1.2}p,dl,ul,figcaption{max-width:50rem}dt{font-weight:bold}dd{margin:0 0 .6rem}
table{border-collapse:collapse}
td,th{border-bottom:1px solid #ccc;padding:.35rem .7rem;text-align:left;vertical-align:top}
figure{margin:2rem 0}.picture{overflow-x:auto}svg{display:block;width:100%}.panel{display:none;margin-bottom:1rem}
figure label{color:#555;padding:.6rem 0;display:inline-block}
figure input:checked~.picture svg{max-width:none!important;min-width:calc(var(--width)*1.2)!important}
@media(max-width:50rem){
body{margin:1rem auto;padding:0 .6rem}h1{font-size:1.5rem}td,th{padding:.35rem .3rem;overflow-wrap:anywhere}
.in-panels .whole{display:none}.panel{display:block}}"""


@dataclasses.dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str
    inches: tuple[float, float]
    panels: Sequence[Bbox] = ()  # in inches, from the bottom left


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


def definitions(meanings: Mapping[str, str]) -> str:
    return f"<dl>{''.join(elements('dt', term) + elements('dd', meaning) for term, meaning in meanings.items())}</dl>"


def picture_of(figure: Figure, png: bytes, caption: str) -> Picture:
    width, height = figure.get_size_inches()
    return Picture(png, caption, (width, height), panels_of(figure) if width > _PHONE_INCHES else ())


def panels_of(figure: Figure) -> list[Bbox]:
    """Where each panel lies with its labels and its colour bar. None are given if they cannot be read apart."""
    bars = [axes for axes in figure.axes if axes.get_label() == "<colorbar>"]
    panels = [axes for axes in figure.axes if axes not in bars]
    shared = [group for axes in panels for group in (axes.get_shared_x_axes(), axes.get_shared_y_axes())]
    if (
        figure.legends
        or len(panels) < 2
        or any(len(group.get_siblings(axes)) > 1 for group in shared for axes in panels)
    ):
        return []
    boxes: dict[Any, Any] = {axes: axes.get_tightbbox() for axes in panels}
    for bar in bars:  # each stands to the right of its panel
        beside = bar.get_position()
        owner = min(panels, key=lambda axes: abs(axes.get_position().p1 - beside.p1).sum())  # noqa: B023
        boxes[owner] = Bbox.union([boxes[owner], bar.get_tightbbox()])  # type: ignore[list-item]
    return [box.transformed(figure.dpi_scale_trans.inverted()).padded(_MARGIN_INCHES) for box in boxes.values()]


def figure_html(picture: Picture) -> str:
    """The image is in the page once. Each panel is a window onto it, and no script is needed."""
    width, height = picture.inches
    name = f"figure-{zlib.crc32(picture.caption.encode() + picture.png):x}"
    data = base64.b64encode(picture.png).decode()
    image = f'<image id="{name}" width="{width:g}" height="{height:g}" href="data:image/png;base64,{data}"/>'
    views = [_view("whole", 0, 0, width, height, image)]
    for box in picture.panels:
        views.append(_view("panel", box.x0, height - box.y1, box.width, box.height, f'<use href="#{name}"/>'))
    return (
        f'<figure class="{"in-panels" if picture.panels else ""}">{elements("figcaption", picture.caption)}'
        f'<input type="checkbox" id="{name}-large"><label for="{name}-large">&nbsp;Enlarge</label>'
        f'<div class="picture" role="img" aria-label="{escape(picture.caption)}">{"".join(views)}</div></figure>'
    )


def _view(kind: str, x: float, y: float, width: float, height: float, content: str) -> str:
    sizes = f"--width:{width * DPI:.0f}px;max-width:var(--width);min-width:{width * _PIXELS_AN_INCH:.0f}px"
    return f'<svg class="{kind}" viewBox="{x:.3f} {y:.3f} {width:.3f} {height:.3f}" style="{sizes}">{content}</svg>'


def settings_table(heading: str, kind: type, values: Mapping[str, Any]) -> str:
    """The `values` of some settings of this `kind`, each with its meaning."""
    meanings = {field.name: field.metadata.get("meaning", "") for field in dataclasses.fields(kind)}
    cells = (elements("td", name, show_value(value), meanings.get(name, "")) for name, value in values.items())
    rows = "".join(f"<tr>{row}</tr>" for row in cells)
    return f"<details>{elements('summary', heading)}<table>{rows}</table></details>" if values else ""


def training_table(provenance: Mapping[str, Any]) -> str:
    """The settings that had an effect. Files of earlier releases record them all."""
    recorded = provenance.get("settings", {})
    values = {**Settings().as_dict(), **recorded}
    counts = provenance.get("task", "counting") == "counting"
    signed = values["dale"] or not values["spectral_radius"]
    applies = {
        **dict.fromkeys(ONLY_FOR_COUNTING, counts),
        "code_max": counts and values["operand_code"] in ("tuning", "thermometer"),
        "tuning_width": counts and values["operand_code"] == "tuning",
        "excitatory_fraction": signed or values["excitatory_readout"],
        "balance": signed,
        "noise_scaling": values["noise_std"],
        "check_every": values["keep"] != "last",
        "carry_adam": len(provenance.get("losses", ())) > 1,
    }

    def is_off(name: str) -> bool:
        default = getattr(Settings, name, None)
        return name != "seed" and not isinstance(default, bool) and default in (0, ()) and not values[name]

    shown = {name: value for name, value in recorded.items() if applies.get(name, True) and not is_off(name)}
    return settings_table("Settings of the training", Settings, shown)
