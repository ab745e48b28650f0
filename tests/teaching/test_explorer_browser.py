"""The explorer page in real Chromium, with no network."""

import io

import numpy as np
import pytest
from matplotlib.image import imread

import rnncount as rc
from rnncount.teaching.explorer.page import explorer_html

PROJECTOR = {"width": 1280, "height": 720}
OLD_PROJECTOR = {"width": 1024, "height": 768}
PHONE = {"width": 360, "height": 740}
SMALL_SCREENS = {
    "zoomed to 200%": {"width": 683, "height": 330},
    "1024 x 768 zoomed to 200%": {"width": 512, "height": 384},
    "the same under a toolbar": {"width": 512, "height": 320},
    "phone sideways": {"width": 740, "height": 320},
    "phone upright": PHONE,
    "short phone": {"width": 375, "height": 553},
    "tablet": {"width": 768, "height": 1024},
}
N_FRAMES = 33


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page(offline=True)
    page.set_default_timeout(120_000)  # for a busy machine
    yield page
    page.close()


@pytest.fixture(scope="module")
def html():
    return explorer_html()


@pytest.fixture(scope="module")
def address(html, tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "bptt.html"
    path.write_text(html, "utf-8")
    return path.as_uri()


@pytest.fixture
def page(tab, address):
    """Every test also proves that the page fetched nothing but itself, and raised no error."""
    events = []
    listeners = {"pageerror": lambda error: events.append(error), "request": lambda request: events.append(request.url)}
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size(PROJECTOR)
    tab.goto(address)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert set(events) == {address}


def value(page, name):
    return page.locator(f'[data-name="{name}"]')


def number(page, name):
    return float(value(page, name).inner_text().replace("−", "-"))


def ids(page, selector):
    return set(page.locator(selector).evaluate_all("elements => elements.map((element) => element.id)"))


def heights(page):
    """Of the linear network's curve, in pixels from the top of the chart."""
    return [float(point.split(",")[1]) for point in page.get_attribute("#lags .linear", "points").split()]


def test_buttons_and_keys_step_through_the_stages(page):
    assert value(page, "r[0]₁").inner_text() == "?"
    page.click("#next")
    assert number(page, "r[0]₁") == 0.35
    page.click("#back")
    assert value(page, "r[0]₁").inner_text() == "?"
    assert page.is_disabled("#back")

    stages = []
    for _ in range(N_FRAMES):
        stages.append(page.inner_text('#stages [aria-pressed="true"]'))
        page.keyboard.press("ArrowRight")
    assert list(dict.fromkeys(stages)) == ["Forward", "Backward", "Sum", "Adam", "Projection"]
    assert page.is_disabled("#next")

    example = rc.explain()
    assert number(page, "dL_dr[0]₂") == round(example.adjoints.dL_dr[0, 0, 2], 4)
    assert number(page, "new L") == round(example.loss_after, 4)
    assert number(page, "W_out[0, 2] after Adam") == 0.01
    assert number(page, "W_out[0, 2] projected") == 0
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#position") == f"{N_FRAMES - 1} / {N_FRAMES}"


def test_choosing_a_value_shows_its_formula_and_lights_its_edges(page):
    page.keyboard.press("End")
    value(page, "dL_dr[1]₀").click()
    assert "0.5 × (−0.4938)" in page.inner_text("#formula")
    assert page.inner_text("#result") == "−0.3590"
    assert ids(page, ".edge.lit") == {"readout-1", "leak-2", "recurrent-2"}

    value(page, "h[2]₁").click()
    assert "0.1 × 1.7547 + 0.2 × 0.4893 + (−1.5) × 0.7823" in page.inner_text("#formula")
    assert ids(page, ".edge.lit") == {"recurrent-2", "input-2", "feedback-2"}
    assert "source" in value(page, "y[1]").get_attribute("class")


def test_switches_part_the_gradient_from_the_finite_difference(page):
    page.click("#stages >> text=Adam")
    page.click("#back")
    exact = number(page, "finite difference for W[0, 0]")
    assert number(page, "dL_dW[0, 0]") == exact
    assert page.inner_text("#verdict") == "All 21 agree."

    for path in ("leak", "recurrent", "feedback"):
        page.check(f"[value={path}]")
        assert ids(page, ".edge.cut") == {f"{path}-{t}" for t in (1, 2, 3)}
        assert number(page, "dL_dW[0, 0]") != exact
        assert "of 21 differ" in page.inner_text("#verdict")
        page.uncheck(f"[value={path}]")

    page.check("[name=window][value='2']")
    example = rc.explain()
    _, grads = rc.loss_and_gradients(example.net, example.u, example.target, method="truncated", window=2)
    assert number(page, "dL_dW[0, 0]") == round(grads["W"][0, 0], 4)
    assert number(page, "finite difference for W[0, 0]") == exact
    value(page, "dL_dr[1]₀").click()
    assert ids(page, ".edge.lit") == {"readout-1"}
    assert page.locator(".term.cut").count() == 2


def test_the_second_view_goes_from_vanishing_to_exploding(page):
    def rise():
        return heights(page)[0] - heights(page)[-1]

    page.click("#show-gain")
    assert not page.is_visible("#graph")
    assert "linear: vanishes" in page.inner_text("#gain-verdicts")
    assert rise() < 0
    page.keyboard.press("End")
    assert page.inner_text("#gain-value") == "3.0"
    assert "linear: explodes" in page.inner_text("#gain-verdicts")
    assert 0 < rise() < page.locator("#lags").bounding_box()["height"] / 2
    page.fill("#gain-slider", "10")
    assert "linear: survives" in page.inner_text("#gain-verdicts")


def test_the_page_explains_its_marks_and_its_rules(page):
    assert all(word in page.inner_text("#key") for word in ("Yellow", "Underlined", "rounded"))
    assert "true gradient" in page.inner_text("#comparison")
    page.check("[value=leak]")
    page.click("#stages >> text=Adam")
    value(page, "dL_dW[0, 0]").click()
    assert "the true gradient is −0.8706" in page.inner_text("#formula")
    page.keyboard.press("End")
    assert "Every cut gives this same loss" in page.inner_text("#formula")
    page.click("#show-gain")
    assert "after 40 steps it is within a factor of 10" in page.inner_text("#gain")
    band = page.locator("#band").bounding_box()
    for index, inside in (("8", False), ("9", True), ("11", True), ("12", False)):
        page.fill("#gain-slider", index)
        end = page.locator("#lags").bounding_box()["y"] + heights(page)[-1]
        assert (band["y"] < end < band["y"] + band["height"]) == inside
        assert ("linear: survives" in page.inner_text("#gain-verdicts")) == inside


def test_a_slip_onto_an_unknown_value_does_not_move_the_walk(page):
    value(page, "y[2]").click()
    assert page.inner_text("#position") == f"1 / {N_FRAMES}"
    assert "1.395" not in page.inner_text("#formula") and not ids(page, ".edge.lit")
    page.click("#reveal")
    assert page.inner_text("#position") == f"9 / {N_FRAMES}"
    assert page.inner_text("#result") == "2.3548"


def test_reload_back_and_a_link_keep_the_place(page, address):
    page.click("#stages >> text=Sum")
    page.check("[value=leak]")
    page.check("[value=feedback]")
    page.check("[name=window][value='2']")
    value(page, "dL_dr[1]₀").click()
    link = page.url
    walk = page.inner_text("#walk")
    page.click("#next")
    page.uncheck("[value=leak]")
    page.click("#show-gain")
    page.fill("#gain-slider", "17")

    page.reload()
    assert page.is_visible("#gain") and page.inner_text("#gain-value") == "1.7"
    page.evaluate("history.go(-2)")
    page.wait_for_selector("[value=leak]:checked")
    assert page.inner_text("#walk") == walk
    page.goto("about:blank")
    page.goto(link)
    assert page.inner_text("#walk") == walk


@pytest.mark.parametrize(
    ("part", "frame"), [("frame=19", 19), ("frame=99&value=<b>&cut=x&window=7", N_FRAMES), ("frame=x&gain=9&view=%", 1)]
)
def test_a_link_that_was_typed_gives_the_nearest_place(page, address, part, frame):
    page.goto(f"{address}#{part}")
    page.wait_for_selector(f"#position >> text='{frame} / {N_FRAMES}'")
    page.reload()
    assert page.inner_text("#position") == f"{frame} / {N_FRAMES}"
    assert page.inner_text("#verdict") == "All 21 agree." and page.is_visible("#result")


# This is how JupyterLab shows an HTML file, before and after "Trust HTML".
IN_JUPYTERLAB = """([html, sandbox]) => {
  const frame = document.createElement("iframe");
  frame.sandbox = sandbox;
  frame.style = "width: 1100px; height: 600px";
  html = html.replace("<head>", '<head><base href="file:///course/">');
  frame.src = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  document.body.replaceChildren(frame);
}"""


def test_in_jupyterlab_it_asks_to_be_trusted_and_then_works(tab, html):
    tab.goto("about:blank")
    inside = tab.frame_locator("iframe")
    tab.evaluate(IN_JUPYTERLAB, [html, "allow-same-origin"])
    assert "press Trust HTML" in inside.locator("#blocked").inner_text()
    assert inside.locator("#blocked").is_visible() and not inside.locator("#next").is_visible()
    tab.evaluate(IN_JUPYTERLAB, [html, "allow-same-origin allow-scripts allow-popups"])
    inside.locator("#next").click()
    assert inside.locator("body").evaluate("() => location.hash") == "#frame=2"
    assert not inside.locator("#blocked").is_visible()


# Presses Next through the whole walk, as a reader does who never scrolls, and notes the worst that it meets.
WALK = """() => {
  function inSight(element) {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const ends = [top + 1, bottom - 1].map((y) => document.elementFromPoint((left + right) / 2, y));
    const whole = left >= 0 && right <= innerWidth && element.scrollHeight <= element.clientHeight + 1;
    return whole && ends.every((found) => element.contains(found));
  }
  const worst = { width: 0, height: 0, overflow: 0, type: Infinity, target: Infinity, hidden: [], frames: 0 };
  goTo(0);
  for (let more = true; more; ) {
    worst.frames++;
    worst.width = Math.max(worst.width, document.documentElement.scrollWidth);
    worst.height = Math.max(worst.height, document.documentElement.scrollHeight);
    for (const value of document.querySelectorAll(".value")) {
      worst.overflow = Math.max(worst.overflow, value.scrollWidth - value.clientWidth);
      worst.type = Math.min(worst.type, parseFloat(getComputedStyle(value).fontSize));
      worst.target = Math.min(worst.target, value.offsetWidth, value.offsetHeight);
    }
    for (const part of ["#caption", "#formula", "#next", '.value[aria-pressed="true"]']) {
      if (!inSight(document.querySelector(part))) worst.hidden.push(`${part} in frame ${worst.frames}`);
    }
    more = !byId("next").disabled;
    byId("next").click();
  }
  return worst;
}"""


def walk_on(page, screen):
    page.set_viewport_size(screen)
    page.check("[value=leak]")
    worst = page.evaluate(WALK)
    assert worst["frames"] == N_FRAMES and worst["hidden"] == []
    assert worst["width"] <= screen["width"]
    assert worst["overflow"] == 0 and worst["type"] >= 12
    return worst


@pytest.mark.parametrize("screen", [PROJECTOR, OLD_PROJECTOR], ids=lambda screen: str(screen["width"]))
def test_a_projector_shows_every_frame_whole(page, screen):
    assert walk_on(page, screen)["height"] <= screen["height"]
    page.click("#show-gain")
    assert page.evaluate("document.documentElement.scrollHeight") <= screen["height"]


# The controls that stay under the panel, or under anything else, however the page is scrolled up or down.
COVERED = """() => [...document.querySelectorAll("header button, #walk :is(button, input)")].filter((control) => {
  scrollBy(0, control.getBoundingClientRect().top);
  const { left, top, right, bottom } = control.getBoundingClientRect();
  return [left + 2, right - 2].some((x) => !control.contains(document.elementFromPoint(x, (top + bottom) / 2)));
}).map((control) => control.title || control.textContent || control.value)"""


@pytest.mark.parametrize("name", SMALL_SCREENS)
def test_a_small_screen_keeps_each_step_in_sight_and_no_value_or_button_under_the_panel(page, name):
    assert walk_on(page, SMALL_SCREENS[name])["target"] >= 28
    for frame in (0, 20, 26, N_FRAMES - 1):
        page.evaluate("goTo", frame)
        assert page.evaluate(COVERED) == []


def test_on_a_phone_an_arrow_joins_values_and_only_going_back_adjoints(page):
    def joins(upper, lower):
        line = page.locator("#recurrent-2 line").bounding_box()
        ends = {upper: line["y"], lower: line["y"] + line["height"]}
        boxes = {part: page.locator(part).bounding_box() for part in ends}
        return all(boxes[part]["y"] < y < boxes[part]["y"] + boxes[part]["height"] for part, y in ends.items())

    page.set_viewport_size(PHONE)
    page.keyboard.press("End")
    value(page, "h[2]₁").click()
    assert joins("#box-r-1 > :first-child", "#box-h-2 > :first-child")
    value(page, "dL_dr[1]₀").click()
    assert joins("#box-r-1 > .adjoints", "#box-h-2 > .adjoints")


def test_on_a_phone_the_sum_stage_shows_the_shares_and_their_sums(page):
    page.set_viewport_size(PHONE)
    page.click("#stages >> text=Sum")
    for t in range(4):
        blocks = page.locator("#blocks").bounding_box()
        assert blocks["y"] >= 0 and blocks["y"] + blocks["height"] <= page.locator("#panel").bounding_box()["y"] + 1
        total = value(page, f"dL_dW_in[0, 0] up to step {t}").inner_text()
        assert f"Sum so far: {total}" in page.inner_text("#formula")
        page.keyboard.press("ArrowRight")


def test_automatic_dark_mode_leaves_the_plot_of_gain_readable(page):
    page.click("#show-gain")
    page.emulate_media(color_scheme="dark")
    session = page.context.new_cdp_session(page)
    session.send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    title = imread(io.BytesIO(page.locator("#lags .title").screenshot()))[..., :3]
    session.send("Emulation.setAutoDarkModeOverride")
    page.emulate_media(color_scheme="light")
    assert np.ptp(title) > 0.7
