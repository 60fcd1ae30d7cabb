// The side panel: why a signal has its name, and how an emitter behaves.
// Plotly reads its strings as markup, so users' names go only into the page's own elements, as text.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const rate = data.rate || 1;
const TIME = data.rate ? { ticksuffix: "s", exponentformat: "SI", minexponent: 1 } : { exponentformat: "SI" };
const FREQUENCY = data.rate ? { ticksuffix: "Hz", exponentformat: "SI" } : {};
const [MEASURED, FITTED] = ["#0072b2", "#d55e00"];
const MAX_DOTS = 400; // More would not be told apart in a small plot, and each is an element to draw.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function startPanel(id, ...children) {
  const panel = document.getElementById(id);
  panel.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  panel.replaceChildren(...children);
  return panel;
}

// The tables' last column, which a narrow window hides.
const parameters = (table, { index }) => element("p", {}, table.rows[index][table.header.indexOf("parameters")] ?? "");

function addPlot(panel, title, traces, layout, className = "plot") {
  const plot = element("div", { className });
  panel.append(element("h3", {}, title), plot);
  const look = { margin: { l: 78, r: 12, t: 6, b: 24 }, font: { size: 10 }, showlegend: false };
  const axes = { xaxis: { ...layout.xaxis, zeroline: false }, yaxis: { ...layout.yaxis, automargin: true } };
  Plotly.newPlot(plot, traces, { ...look, ...layout, ...axes }, { displayModeBar: false, responsive: true });
}

const dots = (x, y) => ({ x, y, mode: "markers", marker: { size: 4, color: MEASURED }, hoverinfo: "x+y" });
const unpack = ([low, step, bytes], scale = 1) =>
  Array.from(atob(bytes), (byte) => (low + step * byte.charCodeAt(0)) * scale);

function showSignalEvidence(signal) {
  if (!signal) {
    startPanel("signal-evidence", element("p", {}, "Choose a signal or an emitter to see its evidence."));
    return;
  }
  const classes = signal.classes.map(([name, share]) => `${name} ${(100 * share).toFixed(1)}%`).join(", ");
  const heading = element("h2", {}, `Signal ${signal.index + 1}: ${signal.label}`);
  const panel = startPanel("signal-evidence", heading, element("p", {}, classes), parameters(data.signalTable, signal));
  const evidence = signal.evidence;
  if (!evidence) panel.append(element("p", {}, "The page holds no fitted waveform for this signal."));
  if (evidence?.measured) {
    const isFrequency = evidence.quantity === "frequency";
    const curve = (packed, color, width) => {
      const y = unpack(packed, isFrequency ? rate : 1);
      return { y, dx: evidence.step / rate, mode: "lines", line: { color, width }, hoverinfo: "x+y" };
    };
    const traces = [curve(evidence.measured, MEASURED, 1)];
    if (evidence.fitted) traces.push(curve(evidence.fitted, FITTED, 1.5));
    const title = `${isFrequency ? "Frequency" : "Amplitude"} against time${evidence.fitted ? ", and its fit in orange" : ""}`;
    addPlot(panel, title, traces, { xaxis: TIME, yaxis: isFrequency ? FREQUENCY : {} });
  }
  if (evidence?.i) {
    const points = dots(unpack(evidence.i), unpack(evidence.q));
    addPlot(panel, "Constellation", [points], { yaxis: { scaleanchor: "x" } }, "plot square");
  }
}

function showEmitterEvidence(emitter) {
  if (!emitter) {
    startPanel("emitter-evidence");
    return;
  }
  const heading = element("h2", {}, `Emitter ${emitter.number}: ${emitter.label}`);
  const panel = startPanel("emitter-evidence", heading, parameters(data.emitterTable, emitter));
  const signals = emitter.signals.slice(0, MAX_DOTS);
  if (signals.length < emitter.signals.length) panel.append(element("p", {}, `Its first ${MAX_DOTS} signals.`));
  if (signals.length < 2) return;
  const starts = signals.map(({ box }) => box[0]);
  const shapes = emitter.intervals.map((samples) => ({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: samples / rate, y1: samples / rate,
    layer: "below", line: { color: FITTED, width: 1 },
  }));
  const gaps = dots(starts.slice(1), starts.slice(1).map((start, index) => start - starts[index]));
  addPlot(panel, "Intervals", [gaps], { xaxis: TIME, yaxis: { ...TIME, rangemode: "tozero" }, shapes });
  const carriers = dots(starts, signals.map(({ box }) => (box[2] + box[3]) / 2));
  // Over the whole occupied band, or a steady carrier's errors of measurement would look like hops.
  const range = [Math.min(...signals.map(({ box }) => box[2])), Math.max(...signals.map(({ box }) => box[3]))];
  addPlot(panel, "Carrier", [carriers], { xaxis: TIME, yaxis: { ...FREQUENCY, range } });
  addPlot(panel, "SNR", [dots(starts, signals.map(({ snr }) => snr))], { xaxis: TIME, yaxis: { ticksuffix: " dB" } });
}
