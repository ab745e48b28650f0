// All that is drawn except the graph. DATA comes from page.py, and holds every number that the page shows.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// A button that stands for one value. main.js writes its text.
function valueButton(name, kind = "") {
  return html("button", { class: `value ${kind}`, "data-name": name, title: name });
}

// The page's unit of length in pixels. It grows with the screen.
function rem() {
  return parseFloat(getComputedStyle(document.documentElement).fontSize);
}

// A function that maps the range from..to onto the pixels start..end.
function scale(from, to, start, end) {
  return (value) => start + ((value - from) / (to - from)) * (end - start);
}

// What stands round the graph: the formula, the blocks of weights, and the gradient against its finite difference.

function drawFormula(value) {
  const line = html("div", { class: "terms" }, html("b", { class: value.backward ? "adjoint" : "" }, value.name));
  value.terms.forEach((term, index) => {
    const symbols = html("span", { class: "symbols" }, term.symbols);
    const numbers = html("span", { class: "numbers" }, term.numbers);
    const stack = html("span", { class: `term ${term.path} ${term.cut ? "cut" : ""}` }, symbols, numbers);
    line.append(html("span", { class: "addend" }, index === 0 ? "=" : "+", stack));
  });
  line.append(html("span", { class: "addend" }, "=", html("b", { id: "result" }, value.text)));
  byId("formula").replaceChildren(line, html("p", {}, value.note));
}

// A slip of the finger onto a "?" must not move the walk, so going there takes a second press.
function drawUnknown(name, frame) {
  const reveal = html("button", { id: "reveal" }, `Skip to frame ${frame + 1}`);
  reveal.onclick = () => goTo(frame, name);
  byId("formula").replaceChildren(html("div", {}, html("b", {}, name), " has not been worked out yet."), reveal);
}

function drawBlocks(blocks) {
  byId("blocks").replaceChildren(...blocks.map(block));
  byId("equations").hidden = blocks.length > 1; // a second block takes their place
}

// W, W_in and W_fb stand side by side, with a row for each neuron. W_out goes under W, since both read r.
function block([title, naming]) {
  const section = html("section", { class: "block" }, html("h2", {}, title));
  for (const array of new Set(DATA.weights.map((weight) => weight.array))) {
    const weights = DATA.weights.filter((weight) => weight.array === array);
    const cells = weights.map((weight) => valueButton(naming.replace("{}", weight.label)));
    const kind = `${array} ${weights[0].path}`;
    section.append(html("span", { class: `name ${kind}` }, array), html("div", { class: `matrix ${kind}` }, ...cells));
  }
  return section;
}

function drawComparison(variant) {
  const chart = byId("bars");
  const { width, height } = chart.getBoundingClientRect();
  const numbers = [...DATA.differences, ...DATA.variants.flatMap((other) => other.gradient)];
  const y = scale(Math.max(...numbers), Math.min(...numbers), 0.3 * rem(), height - 1.3 * rem());
  const slot = width / DATA.weights.length;

  chart.replaceChildren(svg("line", { class: "axis", x2: width, y1: y(0), y2: y(0) }));
  DATA.weights.forEach((weight, k) => {
    const x = (k + 0.5) * slot;
    const bar = svg("line", { x1: x, x2: x, y1: y(0), y2: y(variant.gradient[k]), "stroke-width": 0.7 * slot });
    const dot = svg("circle", { cx: x, cy: y(DATA.differences[k]), r: 0.2 * rem() });
    const group = svg("g", { class: weight.path }, svg("title", {}, weight.label), bar, dot);
    if (weight.index.every((i) => i === 0)) {
      group.append(svg("text", { x: k * slot, y: height - 0.2 * rem() }, weight.array));
    }
    chart.append(group);
  });
  byId("verdict").textContent = variant.verdict;
}

// The second view: the adjoint against lag, at the gain that the slider chooses.

const POWERS = { "-12": "10⁻¹²", "-6": "10⁻⁶", 0: "1", 6: "10⁶", 12: "10¹²" };
const TOP_POWER = 12.5;
const LAG_TICK = 10;

function drawGain() {
  const gain = DATA.gains[byId("gain-slider").valueAsNumber];
  byId("gain-value").textContent = gain.text;
  byId("gain-slider").setAttribute("aria-valuetext", gain.text);
  const verdicts = Object.entries(gain.curves).map(([name, curve]) =>
    html("p", { class: name }, html("b", {}, `${name}: ${curve.verdict}`), html("br"), curve.detail),
  );
  byId("gain-verdicts").replaceChildren(...verdicts);
  drawLags(gain);
}

function drawLags(gain) {
  const chart = byId("lags");
  const { width, height } = chart.getBoundingClientRect();
  const longest = gain.curves.linear.log10.length - 1;
  const x = scale(0, longest, 3 * rem(), width - rem());
  const y = scale(TOP_POWER, -TOP_POWER, 2 * rem(), height - 3 * rem());
  const margin = Math.log10(DATA.margin);
  function line(curve, kind) {
    return svg("polyline", { class: kind, points: curve.log10.map((power, lag) => `${x(lag)},${y(power)}`).join(" ") });
  }

  chart.replaceChildren(
    svg("text", { class: "title", y: rem() }, "Size of the adjoint, relative to lag 0"),
    svg("text", { class: "centred", x: x(longest / 2), y: height - 0.4 * rem() }, "lag: steps back from the error"),
    svg("rect", { id: "band", x: x(0), y: y(margin), width: x(longest) - x(0), height: y(-margin) - y(margin) }),
    ...DATA.gains.map((other) => line(other.curves.linear, "faint")),
  );
  for (const [power, text] of Object.entries(POWERS)) {
    chart.append(svg("text", { class: "tick", x: x(0) - 0.4 * rem(), y: y(power) }, text));
  }
  for (let lag = 0; lag <= longest; lag += LAG_TICK) {
    chart.append(svg("text", { class: "centred", x: x(lag), y: height - 1.8 * rem() }, lag));
  }
  chart.append(
    svg("path", { class: "axis", d: `M ${x(0)} ${y(TOP_POWER)} V ${y(-TOP_POWER)} H ${x(longest)}` }),
    svg("line", { class: "axis", x1: x(0), x2: x(longest), y1: y(0), y2: y(0) }),
    ...Object.entries(gain.curves).map(([name, curve]) => line(curve, name)),
  );
}
