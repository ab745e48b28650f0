// What all the scripts share. DATA comes from page.py, and holds every number that the page shows.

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
