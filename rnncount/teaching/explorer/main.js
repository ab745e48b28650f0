// The page's state, and the buttons and keys that change it.

const state = { frame: 0, chosen: DATA.frames[0].chosen };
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

function drawValues(values) {
  const kept = values[state.chosen].terms.filter((term) => !term.cut);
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
  drawValues(values);
  drawFormula(values[state.chosen]);
  drawComparison(variant);
  drawEdges(values[state.chosen], variant.cutEdges);
}

function draw() {
  if (byId("walk").hidden) {
    drawGain();
  } else {
    drawWalk();
  }
}

function goTo(index, chosen) {
  state.frame = Math.min(Math.max(index, 0), LAST_FRAME);
  state.chosen = chosen ?? DATA.frames[state.frame].chosen;
  drawBlocks(DATA.frames[state.frame].blocks);
  draw();
  // On a phone the value may be off the screen, or under the formula.
  document.querySelector('.value[aria-pressed="true"]').scrollIntoView({ block: "nearest" });
}

// Choosing a value that is not known yet goes on to the frame that works it out.
function choose(name) {
  if (frameOf(name) > state.frame) {
    goTo(frameOf(name), name);
  } else {
    state.chosen = name;
    draw();
  }
}

function showView(shown) {
  for (const view of ["walk", "gain"]) {
    byId(view).hidden = view !== shown;
    byId(`show-${view}`).setAttribute("aria-pressed", view === shown);
  }
  draw();
}

// A presenter's remote control sends Page Up and Page Down.
const KEY_MOVES = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1, End: Infinity, Home: -Infinity };

function onKey(event) {
  const move = KEY_MOVES[event.key];
  if (!move || event.altKey || event.ctrlKey || event.metaKey) {
    return;
  }
  event.preventDefault();
  if (byId("walk").hidden) {
    const slider = byId("gain-slider");
    slider.value = Math.min(Math.max(slider.valueAsNumber + move, 0), slider.max);
    draw();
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
byId("gain-slider").value = DATA.gains.findIndex((gain) => gain.text === "0.5");

byId("back").onclick = () => goTo(state.frame - 1);
byId("next").onclick = () => goTo(state.frame + 1);
byId("show-walk").onclick = () => showView("walk");
byId("show-gain").onclick = () => showView("gain");
byId("switches").onchange = draw;
byId("gain-slider").oninput = draw;
byId("walk").onclick = (event) => {
  if (event.target.matches(".value")) {
    choose(event.target.dataset.name);
  }
};
document.onkeydown = onKey;
window.onresize = draw;

drawBlocks(DATA.frames[0].blocks);
draw();
