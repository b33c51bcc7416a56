// Draws the report's figures, and follows the reader's choice of variable and sensor.
"use strict";

const { traces, figures } = JSON.parse(document.getElementById("figures").textContent);
const sensorMenu = document.getElementById("sensor");
const variableMenu = document.getElementById("variable");
const drawn = new Set();

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (it) => it.charCodeAt(0)).buffer);
}

// The chosen sensor's part of a figure: by the number of a trace, its new values.
function sensorParts(figure) {
  const sensor = sensorMenu.selectedIndex;
  if (figure.picks) return [[figure.traces.length - 1, { selectedpoints: [sensor] }]];
  figure.lines ??= Object.entries(figure.bySensor).map(([trace, it]) => [trace, unpack(it)]);
  return figure.lines.map(([trace, values]) => {
    const length = values.length / sensorMenu.length;
    return [trace, { y: values.slice(sensor * length, (sensor + 1) * length) }];
  });
}

function draw(element) {
  const figure = figures[element.dataset.figure];
  const parts = sensorParts(figure);
  const first = !drawn.has(element);
  if (!first && !parts.length) return;
  const data = first ? figure.traces.map((it) => structuredClone(traces[it])) : element.data;
  parts.forEach(([trace, values]) => Object.assign(data[trace], values));
  // A map keeps its zoom, and a sensor's chart gets axes to suit.
  const layout = !first && figure.picks ? element.layout : structuredClone(figure.layout);
  Plotly.react(element, data, layout, figure.config);
  drawn.add(element);
  if (first && figure.picks) {
    element.on("plotly_click", ({ points }) => {
      sensorMenu.selectedIndex = points[0].pointIndex;
      drawn.forEach(draw);
    });
  }
  if (figure.notes.codes.length) {
    const [title, note] = element.previousElementSibling.children;
    title.textContent = sensorMenu.selectedOptions[0].textContent;
    note.textContent = figure.notes.texts[figure.notes.codes[sensorMenu.selectedIndex]];
  }
}

function followVariable() {
  drawn.forEach((element) => Plotly.purge(element));
  drawn.clear();
  for (const part of document.querySelectorAll("[data-variable]")) {
    part.hidden = Number(part.dataset.variable) !== variableMenu.selectedIndex;
  }
  for (const element of document.querySelectorAll("[data-figure]")) {
    // One at a time, so that the top of the page shows while the rest is drawn.
    setTimeout(() => element.offsetParent && draw(element));
  }
}

const reading = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      document.querySelector(`nav a[href="#${target.id}"]`).ariaCurrent = isIntersecting || null;
    }
  },
  { rootMargin: "-30% 0px -69% 0px" },
);
document.querySelectorAll("section").forEach((section) => reading.observe(section));
sensorMenu.addEventListener("change", () => drawn.forEach(draw));
variableMenu.addEventListener("change", followVariable);
followVariable();
