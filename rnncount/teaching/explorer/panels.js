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

function drawBlocks(blocks) {
  byId("blocks").replaceChildren(...blocks.map(block));
  byId("equations").hidden = blocks.length > 1; // a second block takes their place
}

// W, W_in and W_fb stand side by side, with a row for each neuron. W_out goes under W, since both read r.
function block({ title, naming }) {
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
