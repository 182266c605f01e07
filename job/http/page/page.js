// Text from the server enters the page only as text nodes.
"use strict";

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const MAX_SAMPLES = 600;
const SPANS_SECS = [30, 60, 120, 300, 600];
const MAX_ROWS = 20;
const NONE = "\u2013";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const count = (value) => compact.format(value);
const figure = (value) => (Math.abs(value) < 1000 ? value.toFixed(3) : count(value));
const megabytes = (value) => (value < 1000 ? `${count(value)} MB` : `${count(value / 1000)} GB`);
const seconds = (value) => (value < 120 ? `${Math.round(value)} s` : `${Math.round(value / 60)} min`);
const date = (ms) => `${new Date(ms).toISOString().slice(0, 19).replace("T", " ")} UTC`;
const shown = (value, format) => (value === null ? NONE : format(value));

// Each series is a field of a sample, with its name in the legend. The first gives the headline.
const CHARTS = [
  { title: "Examples a second", format: count, series: { examples_rate: "learned" } },
  {
    title: "Loss",
    format: figure,
    floats: true,
    series: { recent_loss: "recent", loss: "lifetime", recent_weighted_loss: "weighted" },
  },
  { title: "AUC", format: figure, floats: true, series: { recent_auc: "recent", auc: "lifetime" } },
  {
    title: "Calibration",
    format: figure,
    floats: true,
    series: { recent_calibration: "predicted over observed" },
  },
  { title: "Lag", format: count, series: { lag: "records" } },
  { title: "Keys", format: count, series: { keys: "admitted", waiting_keys: "waiting" } },
  { title: "Evictions a second", format: count, series: { evicted_keys_rate: "keys" } },
  { title: "Table memory", format: megabytes, series: { table_mb: "all tables" } },
];

const samples = [];
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function addSample(status) {
  const { tables, partitions, causes, rejections, ...sample } = status;
  const last = samples.at(-1);
  sample.secs = performance.now() / 1000;
  sample.table_mb = status.table_bytes / 1e6;
  for (const name of ["examples", "evicted_keys", "predict_requests"]) {
    const rises = last && sample[name] >= last[name];
    sample[`${name}_rate`] = rises ? (sample[name] - last[name]) / (sample.secs - last.secs) : null;
  }
  samples.push(sample);
  if (samples.length > MAX_SAMPLES) samples.shift();
}

// Round values that enclose the range.
function ticksFor(low, high, leastStep) {
  const rough = Math.max((high - low) / 3, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(low / step);
  const steps = Math.max(Math.ceil(high / step) - first, 1);
  return Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
}

function plot(chart, svg) {
  const [left, top, right, bottom] = [48, 10, svg.clientWidth, svg.clientHeight - 18];
  const now = samples.at(-1).secs;
  const span = SPANS_SECS.find((secs) => secs >= now - samples[0].secs) ?? SPANS_SECS.at(-1);
  const visible = samples.filter((sample) => now - sample.secs <= span);
  const fields = Object.keys(chart.series);
  const values = fields.flatMap((field) => visible.map((sample) => sample[field]));
  const known = values.filter((value) => value !== null);
  if (known.length === 0) return;

  const [low, high] = [chart.floats ? Math.min(...known) : 0, Math.max(...known)];
  const ticks = ticksFor(low, high, Math.max(chart.floats ? 0.001 : 1, Math.abs(high) / 100));
  const x = (secs) => right - ((now - secs) / span) * (right - left);
  const y = (value) => bottom - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (bottom - top);
  const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);
  for (const tick of ticks) {
    svg.append(
      shape("line", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      label(chart.format(tick), left - 6, y(tick) + 3, "end"),
    );
  }
  svg.append(
    label(`${seconds(span)} ago`, left, bottom + 15, "start"),
    label("now", right, bottom + 15, "end"),
  );
  fields.forEach((field, index) => {
    const points = visible.filter((sample) => sample[field] !== null);
    const line = points.map((sample) => `${x(sample.secs)},${y(sample[field])}`).join("L");
    // Each goes beneath the earlier ones. "h0" makes a lone point show.
    const path = shape("path", { d: `M${line}h0`, class: `series-${index}` });
    if (line) svg.insertBefore(path, svg.querySelector("path"));
  });
}

function showCharts(sample) {
  const cards = CHARTS.map((chart) => {
    const series = Object.entries(chart.series);
    const latest = (field) => shown(sample[field], chart.format);
    const legend = series.map(([field, name], index) =>
      element("span", `series-${index}`, index === 0 ? name : `${name} ${latest(field)}`),
    );
    const headline = element("span", "latest", latest(series[0][0]));
    return element(
      "section",
      "",
      element("div", "heading", element("h2", "", chart.title), headline),
      element("div", "legend", ...legend),
      shape("svg", { role: "img", "aria-label": `${chart.title} over time` }),
    );
  });
  byId("charts").replaceChildren(...cards);
  cards.forEach((card, index) => plot(CHARTS[index], card.lastChild));
}

// A list that has not changed is left alone, so that its text can be selected.
const listed = new Map();
function showList(id, rows) {
  const content = JSON.stringify(rows);
  if (listed.get(id) === content) return;
  listed.set(id, content);
  const cell = (value) =>
    typeof value === "number"
      ? element("td", "number", value.toLocaleString("en"))
      : element("td", "", value);
  const lines = rows.slice(0, MAX_ROWS).map((row) => element("tr", "", ...row.map(cell)));
  const more = rows.length > MAX_ROWS ? `and ${rows.length - MAX_ROWS} more` : "";
  byId(id).querySelector("tbody").replaceChildren(...lines);
  byId(id).querySelector("p").textContent = rows.length === 0 ? "None" : more;
}

function showFacts(sample) {
  const facts = {
    Examples: count(sample.examples),
    Rejected: count(sample.rejected),
    "Requests a second": shown(sample.predict_requests_rate, count),
    "Checkpoint age": shown(sample.checkpoint_age_secs, seconds),
    "Stream time": shown(sample.stream_time_ms || null, date),
  };
  byId("facts").replaceChildren(
    ...Object.entries(facts).map(([name, text]) =>
      element("div", "", element("dt", "", name), element("dd", "", text)),
    ),
  );
}

function showState(state, problem = "") {
  byId("state").textContent = state;
  byId("state").className = state === "Healthy" ? "good" : "bad";
  byId("problem").textContent = problem;
  byId("problem").hidden = !problem;
}

function show(status) {
  addSample(status);
  document.querySelector("main").hidden = false;
  showState(status.health ? "Unhealthy" : status.ready ? "Healthy" : "Not ready", status.health);
  showFacts(samples.at(-1));
  showCharts(samples.at(-1));
  for (const id of ["tables", "partitions", "causes"]) {
    showList(id, status[id].sort((first, second) => second[1] - first[1]));
  }
  showList("rejections", status.rejections);
}

async function poll() {
  const token = sessionStorage.getItem("token");
  try {
    const response = await fetch("status", {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const answer = await response.json();
    byId("login").hidden = response.status !== 401;
    if (response.status === 401) {
      document.querySelector("main").hidden = true;
      return showState("Locked", token ? "The server refused that token." : "");
    }
    if (!response.ok) throw new Error(answer.error);
    show(answer);
  } catch (error) {
    showState("No answer", `These figures are not live: ${error.message}`);
  }
  setTimeout(poll, POLL_MS);
}

// Other characters cannot be in a token, or even in a header.
const keepToken = (token) => sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId("token").value);
  byId("login").hidden = true;
  poll();
});

// A fragment is never sent to a server.
if (location.hash.startsWith("#token=")) {
  keepToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
poll();
