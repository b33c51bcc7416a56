// Draws the report's figures, and follows the reader's choice of variable and sensor.
"use strict";

const { traces, figures } = JSON.parse(document.getElementById("figures").textContent);
const sensorMenu = document.getElementById("sensor");
const variableMenu = document.getElementById("variable");
const drawn = new Map();

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (it) => it.charCodeAt(0)).buffer);
}

function showSensor(element, figure) {
  const sensor = sensorMenu.selectedIndex;
  if (figure.picks) {
    Plotly.restyle(element, { selectedpoints: [[sensor]] }, [figure.traces.length - 1]);
  }
  if (!figure.lines.length) return;
  const y = figure.lines.map((values) => {
    const length = values.length / sensorMenu.length;
    return values.slice(sensor * length, (sensor + 1) * length);
  });
  Plotly.update(element, { y }, { "yaxis.autorange": true }, Object.keys(figure.bySensor).map(Number));
  const caption = element.previousElementSibling;
  caption.querySelector("h3").textContent = sensorMenu.options[sensor].textContent;
  caption.querySelector("p").textContent = figure.notes.texts[figure.notes.codes[sensor]];
}

function followSensor() {
  drawn.forEach((figure, element) => element.offsetParent && showSensor(element, figure));
}

async function draw(element) {
  const figure = figures[element.dataset.figure];
  figure.lines = Object.values(figure.bySensor).map(unpack);
  drawn.set(element, figure);
  const data = figure.traces.map((number) => structuredClone(traces[number]));
  await Plotly.newPlot(element, data, figure.layout, figure.config);
  if (figure.picks) {
    element.on("plotly_click", ({ points }) => {
      sensorMenu.selectedIndex = points[0].pointIndex;
      followSensor();
    });
  }
}

async function followVariable() {
  for (const part of document.querySelectorAll("[data-variable]")) {
    part.hidden = Number(part.dataset.variable) !== variableMenu.selectedIndex;
  }
  for (const element of document.querySelectorAll("[data-variable]:not([hidden]) [data-figure]")) {
    if (!element.offsetParent) continue;
    await (drawn.has(element) ? Plotly.Plots.resize(element) : draw(element));
    showSensor(element, drawn.get(element));
    // The top of the page shows while the rest is drawn.
    await new Promise((resume) => setTimeout(resume));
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
sensorMenu.addEventListener("change", followSensor);
variableMenu.addEventListener("change", followVariable);
followVariable();
