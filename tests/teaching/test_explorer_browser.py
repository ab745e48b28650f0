"""The explorer page in real Chromium, with no network."""

import pytest

import rnncount as rc
from rnncount.teaching.explorer.page import explorer_html

PROJECTOR = {"width": 1280, "height": 720}
OLD_PROJECTOR = {"width": 1024, "height": 768}
PHONE = {"width": 360, "height": 740}
N_FRAMES = 33


@pytest.fixture(scope="module")
def tab(browser):
    page = browser.new_page(offline=True)
    page.set_default_timeout(120_000)  # for a busy machine
    yield page
    page.close()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer") / "bptt.html"
    path.write_text(explorer_html(), "utf-8")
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
    assert events == [address]


def value(page, name):
    return page.locator(f'[data-name="{name}"]')


def number(page, name):
    return float(value(page, name).inner_text().replace("−", "-"))


def ids(page, selector):
    return set(page.locator(selector).evaluate_all("elements => elements.map((element) => element.id)"))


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
        points = page.get_attribute("#lags .linear", "points").split()
        return float(points[0].split(",")[1]) - float(points[-1].split(",")[1])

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


WORST_LAYOUT = """() => {
  const worst = { width: 0, height: 0, overflow: 0, type: Infinity };
  for (let frame = 0; frame < DATA.frames.length; frame++) {
    goTo(frame);
    worst.width = Math.max(worst.width, document.documentElement.scrollWidth);
    worst.height = Math.max(worst.height, document.documentElement.scrollHeight);
    for (const value of document.querySelectorAll(".value")) {
      worst.overflow = Math.max(worst.overflow, value.scrollWidth - value.clientWidth);
      worst.type = Math.min(worst.type, parseFloat(getComputedStyle(value).fontSize));
    }
  }
  return worst;
}"""


@pytest.mark.parametrize("screen", [PROJECTOR, OLD_PROJECTOR, PHONE], ids=lambda screen: str(screen["width"]))
def test_every_frame_fits_the_screen(page, screen):
    page.set_viewport_size(screen)
    page.check("[value=leak]")
    worst = page.evaluate(WORST_LAYOUT)
    assert worst["width"] <= screen["width"]
    assert worst["overflow"] == 0
    assert worst["type"] >= 12
    if screen is not PHONE:
        assert worst["height"] <= screen["height"]
    button = page.locator("#next").bounding_box()
    assert button["y"] + button["height"] <= screen["height"]
