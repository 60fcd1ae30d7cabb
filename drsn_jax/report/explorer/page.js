// The spectrogram, the two tables, and what is chosen in them.

const ROWS_PER_PAGE = 100;
const CLICK_REACH = 8; // In pixels.
const MARGIN = { l: 92, r: 8, t: 28, b: 28, autoexpand: false };
const [START, STOP, LOW, HIGH] = data.extent;

const spectrogram = document.getElementById("spectrogram");
const channelChoice = document.getElementById("channel");
const emitters = new Map(data.emitters.map((emitter) => [emitter.number, emitter]));
const chosen = { emitter: null, signal: null, channel: null };

data.emitters.forEach((emitter, index) => Object.assign(emitter, { index, signals: [] }));
data.signals.forEach((signal, index) => {
  const owner = emitters.get(signal.emitter);
  owner.signals.push(Object.assign(signal, { index, owner, colour: owner.colour }));
});

const isOnShow = (signal) => signal.owner.channel === Number(channelChoice.value);

// All boxes of one colour are one path, which keeps many thousands quick.
function outline(signals, color, width, opacity = 1) {
  const path = signals.map(({ box: [start, stop, low, high] }) => `M${start},${low}H${stop}V${high}H${start}Z`);
  return { type: "path", path: path.join(""), line: { color, width }, opacity };
}

function shapes() {
  const others = data.signals.filter((signal) => isOnShow(signal) && signal.owner !== chosen.emitter);
  const byColour = [...Map.groupBy(others, (signal) => signal.colour)];
  const drawn = byColour.map(([colour, signals]) => outline(signals, colour, 1, chosen.emitter ? 0.35 : 1));
  if (chosen.signal) {
    drawn.push(outline(chosen.emitter.signals, chosen.emitter.colour, 1.5), outline([chosen.signal], "#fff", 2.5));
  }
  return drawn;
}

function images() {
  const place = { xref: "x", yref: "y", x: START, y: HIGH, sizex: STOP - START, sizey: HIGH - LOW };
  return [{ source: data.images[channelChoice.value], sizing: "stretch", layer: "below", ...place }];
}

function signalAt(event) {
  const frame = spectrogram.getBoundingClientRect();
  const [width, height] = [frame.width - MARGIN.l - MARGIN.r, frame.height - MARGIN.t - MARGIN.b];
  const [x, y] = [event.clientX - frame.left - MARGIN.l, frame.bottom - MARGIN.b - event.clientY];
  const toPixel = ([first, last], size) => (value) => ((value - first) / (last - first)) * size;
  const [toX, toY] = [toPixel(spectrogram.layout.xaxis.range, width), toPixel(spectrogram.layout.yaxis.range, height)];
  let [best, least] = [null, CLICK_REACH];
  for (const signal of data.signals.filter(isOnShow)) {
    const [left, right, bottom, top] = [...signal.box.slice(0, 2).map(toX), ...signal.box.slice(2).map(toY)];
    // Of boxes that lie inside each other, the smallest wins.
    const area = Math.min(((right - left) * (top - bottom)) / (width * height), 1);
    const distance = Math.hypot(Math.max(left - x, 0, x - right), Math.max(bottom - y, 0, y - top)) + area;
    if (distance < least) [best, least] = [signal, distance];
  }
  return best;
}

function rangeAround({ box: [start, stop, low, high] }) {
  const [time, band] = [2 * (stop - start), Math.max(2 * (high - low), (HIGH - LOW) / 20)];
  return {
    "xaxis.range": [Math.max(start - time, START), Math.min(stop + time, STOP)],
    "yaxis.range": [Math.max(low - band, LOW), Math.min(high + band, HIGH)],
  };
}

// Only one page of rows is ever in the document. `items` index the rows of `table`.
function showTable(id, table, title, items, current, onChoose, page) {
  page ??= Math.floor(Math.max(items.indexOf(current), 0) / ROWS_PER_PAGE);
  const pages = Math.ceil(items.length / ROWS_PER_PAGE);
  const turn = (text, to) => {
    const onclick = () => showTable(id, table, title, items, current, onChoose, to);
    return element("button", { onclick, disabled: to < 0 || to >= pages }, text);
  };
  const rows = items.slice(page * ROWS_PER_PAGE, (page + 1) * ROWS_PER_PAGE).map((item) => {
    const row = element("tr", { tabIndex: 0, className: item === current ? "chosen" : "", onclick: () => onChoose(item) });
    row.onkeydown = (event) => event.key === "Enter" && onChoose(item);
    row.style.setProperty("--colour", item.colour);
    row.append(...table.rows[item.index].map((cell) => element("td", {}, cell)));
    return row;
  });
  const head = element("thead", {}, element("tr", {}, ...table.header.map((cell) => element("th", {}, cell))));
  const body = element("div", { className: "scroll" }, element("table", {}, head, element("tbody", {}, ...rows)));
  const paging = [element("span", {}, `page ${page + 1} of ${pages}`), turn("Previous", page - 1), turn("Next", page + 1)];
  const bar = element("div", { className: "bar" }, element("h2", {}, title), ...(pages > 1 ? paging : []));
  document.getElementById(id).replaceChildren(bar, body);
  body.scrollTop = (body.querySelector(".chosen")?.offsetTop ?? 0) - body.clientHeight / 2;
}

function choose(signal, view = {}) {
  const emitter = signal?.owner ?? null;
  if (emitter !== chosen.emitter) showEmitterEvidence(emitter);
  Object.assign(chosen, { signal, emitter });
  if (emitter) channelChoice.value = emitter.channel;
  showSignalEvidence(signal);
  showTable("emitters", data.emitterTable, data.emitterTable.title, data.emitters, emitter, chooseEmitter);
  const title = emitter ? `Signals of emitter ${emitter.number}` : data.signalTable.title;
  const zoomTo = (each) => choose(each, rangeAround(each));
  showTable("signals", data.signalTable, title, emitter?.signals ?? data.signals, signal, zoomTo);
  // Giving the image again, even unchanged, redraws the whole plot.
  const image = chosen.channel === channelChoice.value ? {} : { images: images() };
  chosen.channel = channelChoice.value;
  return Plotly.relayout(spectrogram, { shapes: shapes(), ...image, ...view });
}

// An emitter opens with a signal of its median SNR. Its strongest is often two pulses that collided.
function chooseEmitter({ signals }) {
  const drawable = signals.filter((signal) => signal.evidence);
  const bySnr = (drawable.length ? drawable : signals).toSorted((one, other) => one.snr - other.snr);
  choose(bySnr[bySnr.length >> 1], wholeView());
}

const wholeView = () => ({ "xaxis.range": [START, STOP], "yaxis.range": [LOW, HIGH] });

async function start() {
  const channels = new Set([...Object.keys(data.images), ...data.emitters.map(({ channel }) => String(channel))]);
  channelChoice.append(...[...channels].map((channel) => element("option", {}, channel)));
  document.getElementById("channels").hidden = channels.size < 2;
  channelChoice.onchange = () => choose(null);
  document.getElementById("show-all").onclick = () => choose(null, wholeView());
  const plain = { showgrid: false, zeroline: false, ticks: "outside" };
  const layout = {
    margin: { ...MARGIN }, dragmode: "pan", plot_bgcolor: "#000", font: { size: 11 },
    xaxis: { ...plain, ...TIME, range: [START, STOP] },
    yaxis: { ...plain, ...FREQUENCY, range: [LOW, HIGH] },
  };
  const modeBarButtons = [["pan2d", "zoom2d", "resetScale2d", "toImage"]];
  await Plotly.newPlot(spectrogram, [], layout, {
    scrollZoom: true, responsive: true, doubleClick: "reset", displayModeBar: true, displaylogo: false, modeBarButtons,
  });
  // Plotly covers the page while a button is down, so the release does not reach the spectrogram itself.
  spectrogram.querySelector(".nsewdrag").addEventListener("pointerdown", (down) => {
    const release = (up) => {
      const isClick = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < CLICK_REACH / 2;
      const signal = isClick && signalAt(up);
      if (signal) setTimeout(choose, 0, signal);
    };
    addEventListener("pointerup", release, { once: true });
  });
  await choose(null);
  document.body.dataset.ready = "true";
}

start();
