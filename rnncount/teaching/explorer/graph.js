// The unrolled graph: boxes of values in a grid, with the edges drawn between them.

// An edge belongs to the step t that it leads into. One that crosses time starts at step t − 1. It `leaves` and
// `enters` at these shares of its boxes' heights, and has its label and its cross at these shares of its length.
const EDGES = {
  input: { from: "u", to: "h", label: "W_in" },
  gate: { from: "h", to: "r", label: "α·relu" },
  readout: { from: "r", to: "y", label: "W_out" },
  loss: { from: "y", to: "target", label: "error" },
  feedback: { from: "y", to: "h", label: "W_fb", across: { leaves: 0.5, enters: 0.25, label: 0.2, cross: 0.7 } },
  recurrent: { from: "r", to: "h", label: "W", across: { leaves: 0.85, enters: 0.8, label: 0.7, cross: 0.3 } },
  leak: { from: "r", to: "r", label: "1−α", across: { leaves: 0.5, enters: 0.5, label: 0.75, cross: 0.2 } },
};
const ROWS = ["target", "y", "r", "h", "u"];

function buildGraph() {
  const graph = byId("graph");
  const losses = html("div", { id: "losses" }, "loss L", valueButton("L"), "after the update", valueButton("new L"));
  graph.append(losses, html("div"), ...DATA.steps.map((_, t) => html("div", { class: "time" }, `t = ${t}`)));
  for (const symbol of ROWS) {
    graph.append(rowHeading(symbol), ...DATA.steps.map((names, t) => box(symbol, names, t)));
  }
}

function rowHeading(symbol) {
  const adjoint = `dL_d${symbol}`;
  const heading = html("div", { class: `heading row-${symbol}` }, html("span", {}, symbol));
  if (adjoint in DATA.steps[0]) {
    heading.append(html("span", { class: "adjoint" }, adjoint));
  }
  return heading;
}

function box(symbol, names, t) {
  const node = html("div", { class: `box row-${symbol}`, id: `box-${symbol}-${t}` });
  node.append(html("div", {}, ...names[symbol].map((name) => valueButton(name))));
  const adjoints = names[`dL_d${symbol}`];
  if (adjoints) {
    node.append(html("div", { class: "adjoints" }, ...adjoints.map((name) => valueButton(name, "adjoint"))));
  }
  return node;
}

// Where an edge starts and ends, in the pixels of the drawing. On a phone the adjoints lie under the values, so an
// edge across time is level with the values, or with the adjoints while it carries one back.
function endsOf(edge, t, backward) {
  const origin = byId("edges").getBoundingClientRect();
  function pointOn(id, right, down) {
    const box = byId(id);
    const level = edge.across ? box.children[backward ? 1 : 0] : box;
    const { x, width } = box.getBoundingClientRect();
    const { y, height } = level.getBoundingClientRect();
    return { x: x - origin.x + right * width, y: y - origin.y + down * height };
  }
  if (!edge.across) {
    return [pointOn(`box-${edge.from}-${t}`, 0.5, 0), pointOn(`box-${edge.to}-${t}`, 0.5, 1)];
  }
  const { leaves, enters } = edge.across;
  return [pointOn(`box-${edge.from}-${t - 1}`, 1, leaves), pointOn(`box-${edge.to}-${t}`, 0, enters)];
}

function between(start, end, share) {
  return { x: start.x + share * (end.x - start.x), y: start.y + share * (end.y - start.y) };
}

function arrow(start, end) {
  const length = Math.hypot(end.x - start.x, end.y - start.y);
  const degrees = (Math.atan2(end.y - start.y, end.x - start.x) * 180) / Math.PI;
  const head = 0.55 * rem();
  return svg(
    "g",
    { transform: `translate(${end.x} ${end.y}) rotate(${degrees})` },
    svg("line", { x1: -length, x2: -head }),
    svg("polygon", { points: `0,0 ${-head},${head / 2} ${-head},${-head / 2}` }),
  );
}

function drawEdge(path, t, value, cutEdges) {
  const edge = EDGES[path];
  const id = `${path}-${t}`;
  const lit = value.terms.some((term) => term.path === path && term.steps.includes(t) && !term.cut);
  const backward = lit && value.backward;
  const [start, end] = endsOf(edge, t, backward);
  const group = svg("g", { id, class: `edge ${path}` }, backward ? arrow(end, start) : arrow(start, end));
  group.classList.toggle("lit", lit);

  if (edge.across) {
    const place = between(start, end, edge.across.label);
    group.append(svg("text", { ...place, class: "across", dy: path === "leak" ? "-0.9em" : 0 }, edge.label));
  } else {
    group.append(svg("text", { ...between(start, end, 0.5), dx: "0.6em" }, edge.label));
  }
  if (cutEdges.includes(id)) {
    group.classList.add("cut");
    group.append(svg("text", { ...between(start, end, edge.across.cross), class: "cross" }, "×"));
  }
  return group;
}

// Lights the edges that `value` came along, and crosses out those that the backward pass leaves out.
function drawEdges(value, cutEdges) {
  const edges = [];
  for (const [path, edge] of Object.entries(EDGES)) {
    for (let t = edge.across ? 1 : 0; t < DATA.steps.length; t++) {
      edges.push(drawEdge(path, t, value, cutEdges));
    }
  }
  byId("edges").replaceChildren(...edges);
}
