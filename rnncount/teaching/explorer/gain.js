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
  function line(curve, kind) {
    return svg("polyline", { class: kind, points: curve.log10.map((power, lag) => `${x(lag)},${y(power)}`).join(" ") });
  }

  chart.replaceChildren(
    svg("text", { class: "title", y: rem() }, "Size of the adjoint, relative to lag 0"),
    svg("text", { class: "centred", x: x(longest / 2), y: height - 0.4 * rem() }, "lag: steps back from the error"),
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
