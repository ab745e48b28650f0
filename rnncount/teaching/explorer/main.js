// The page's state, the buttons and keys that change it, and the address that keeps it.

const state = { view: "walk", frame: 0, chosen: "" };
const FIRST_GAIN = "0.5";
const LAST_FRAME = DATA.frames.length - 1;
const STAGES = [...new Set(DATA.frames.map((frame) => frame.stage))];

// The first frame at which a value is known. It is −1 for one that is given.
function frameOf(name) {
  return DATA.frames.findIndex((frame) => frame.new.includes(name));
}

function chosenVariant() {
  const switches = new FormData(byId("switches"));
  const paths = switches.getAll("path").join();
  const steps = Number(switches.get("window"));
  return DATA.variants.find((variant) => variant.paths.join() === paths && variant.window === steps);
}

function drawValues(values, chosen) {
  const kept = chosen.terms.filter((term) => !term.cut);
  const sources = kept.flatMap((term) => term.sources);
  for (const button of document.querySelectorAll(".value")) {
    const name = button.dataset.name;
    const known = frameOf(name) <= state.frame;
    button.textContent = known ? values[name].text : "?";
    button.setAttribute("aria-label", `${name} = ${button.textContent}`);
    button.setAttribute("aria-pressed", name === state.chosen);
    button.classList.toggle("unknown", !known);
    button.classList.toggle("source", sources.includes(name));
    button.classList.toggle("flagged", known && values[name].flagged);
  }
}

function drawWalk() {
  const frame = DATA.frames[state.frame];
  const variant = chosenVariant();
  const values = { ...DATA.values, ...variant.values };
  byId("caption").textContent = frame.caption;
  byId("position").textContent = `${state.frame + 1} / ${DATA.frames.length}`;
  byId("back").disabled = state.frame === 0;
  byId("next").disabled = state.frame === LAST_FRAME;
  for (const button of byId("stages").children) {
    button.setAttribute("aria-pressed", button.textContent === frame.stage);
  }
  const known = frameOf(state.chosen) <= state.frame;
  const chosen = known ? values[state.chosen] : { terms: [] };
  drawValues(values, chosen);
  if (known) {
    drawFormula(chosen);
  } else {
    drawUnknown(state.chosen, frameOf(state.chosen));
  }
  drawComparison(variant);
  drawEdges(chosen, variant.cutEdges);
}

function draw() {
  document.body.dataset.view = state.view;
  for (const view of ["walk", "gain"]) {
    byId(`show-${view}`).setAttribute("aria-pressed", view === state.view);
  }
  if (state.view === "gain") {
    drawGain();
  } else {
    drawWalk();
  }
}

function clamp(number, highest) {
  return Math.min(Math.max(number, 0), highest);
}

function buttonOf(name) {
  return [...document.querySelectorAll(".value")].find((button) => button.dataset.name === name);
}

// A value that this frame has no button for gives way to the frame's own.
function showFrame(index, chosen) {
  state.frame = clamp(index, LAST_FRAME);
  const frame = DATA.frames[state.frame];
  drawBlocks(frame.blocks);
  const button = buttonOf(chosen) ?? buttonOf(frame.chosen);
  state.chosen = button.dataset.name;
  draw();
  uncover(button.closest(".box, #blocks, #losses"));
  uncover(button);
}

// On a small screen an element may be out of sight, or under the panel, whose height changes with the formula.
function uncover(element) {
  const panel = byId("panel");
  const covered = getComputedStyle(panel).position === "sticky" ? panel.offsetHeight + 0.3 * rem() : 0;
  document.documentElement.style.scrollPaddingBottom = `${covered}px`;
  element.scrollIntoView({ block: "nearest" });
}

function goTo(index, chosen) {
  showFrame(index, chosen);
  if (address() !== location.href) {
    history.pushState(null, "", address());
  }
}

function showView(view) {
  state.view = view;
  goTo(state.frame, state.chosen);
}

// A change within a frame is kept in the address too, but the browser's Back passes over it.
function adjust() {
  draw();
  history.replaceState(null, "", address());
}

// Such as #frame=19&cut=leak&window=2. What is as it was at the start is left out.
function address() {
  const variant = chosenVariant();
  const gain = DATA.gains[byId("gain-slider").valueAsNumber].text;
  const parts = {
    view: state.view !== "walk" && state.view,
    frame: state.frame + 1,
    value: state.chosen !== DATA.frames[state.frame].chosen && state.chosen,
    cut: variant.paths.join("-"),
    window: variant.window,
    gain: gain !== FIRST_GAIN && gain,
  };
  const url = new URL(location.href); // a bare # would be taken from the <base> that JupyterLab adds
  url.hash = new URLSearchParams(Object.entries(parts).filter(([, part]) => part));
  return url.href;
}

function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const switches = byId("switches");
  switches.reset();
  switches.elements.window.value = parts.get("window");
  for (const box of switches.elements.path) {
    box.checked = (parts.get("cut") ?? "").split("-").includes(box.value);
  }
  const gains = DATA.gains.map((gain) => Number(gain.text));
  const asked = gains.indexOf(parseFloat(parts.get("gain")));
  byId("gain-slider").value = asked < 0 ? gains.indexOf(Number(FIRST_GAIN)) : asked;
  state.view = parts.get("view") === "gain" ? "gain" : "walk";
  showFrame((parseInt(parts.get("frame")) || 1) - 1, parts.get("value"));
}

// A presenter's remote control sends Page Up and Page Down.
const KEY_MOVES = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1, End: Infinity, Home: -Infinity };

function onKey(event) {
  const move = KEY_MOVES[event.key];
  if (!move || event.altKey || event.ctrlKey || event.metaKey) {
    return;
  }
  event.preventDefault();
  if (state.view === "gain") {
    const slider = byId("gain-slider");
    slider.value = clamp(slider.valueAsNumber + move, slider.max);
    adjust();
  } else {
    goTo(state.frame + move);
  }
}

buildGraph();
for (const stage of STAGES) {
  const button = html("button", {}, stage);
  button.onclick = () => goTo(DATA.frames.findIndex((frame) => frame.stage === stage));
  byId("stages").append(button);
}
byId("gain-slider").max = DATA.gains.length - 1;

byId("back").onclick = () => goTo(state.frame - 1);
byId("next").onclick = () => goTo(state.frame + 1);
byId("show-walk").onclick = () => showView("walk");
byId("show-gain").onclick = () => showView("gain");
byId("switches").onchange = adjust;
byId("gain-slider").oninput = draw;
byId("gain-slider").onchange = adjust;
byId("walk").onclick = (event) => {
  if (event.target.matches(".value")) {
    state.chosen = event.target.dataset.name;
    adjust();
    uncover(event.target);
  }
};
document.onkeydown = onKey;
window.onresize = draw;
window.onhashchange = readAddress;

history.scrollRestoration = "manual";
readAddress();
if (!location.hash) {
  scrollTo(0, 0); // a newcomer sees the title first
}
