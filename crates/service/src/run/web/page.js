// All text reaches the page through text nodes, never as markup.

const REFRESH_MS = 2000;
const CHART = { width: 300, height: 80 };
// The columns of a sample.
const [TIME, READ, DELIVERED, BYTES_IN, BYTES_OUT, BACKLOG] = [0, 1, 2, 3, 4, 5];

const cards = new Map();
const tagFilter = document.querySelector("#tag");
const dialog = document.querySelector("#test");

// A page that was opened as user:token@host may not fetch relative addresses.
const api = (path) => new URL(`api/pipelines${path}`, location.origin + location.pathname);
const count = (number) => number.toLocaleString("en");
const rounded = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, number)) / 3));
  return `${Number((number / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

/** How fast a total grew. Records that will be read again can make one fall. */
function rates(samples, column) {
  return samples.slice(1).map((sample, index) => {
    const before = samples[index];
    const seconds = Math.max(1, sample[TIME] - before[TIME]) / 1000;
    return [sample[TIME], Math.max(0, sample[column] - before[column]) / seconds];
  });
}

function drawChart(figure, lines, format) {
  const all = lines.flatMap((line) => line.points);
  const [start, end] = [all.at(0)?.[0] ?? Date.now(), all.at(-1)?.[0] ?? Date.now()];
  const peak = Math.max(0, ...all.map(([, value]) => value));
  const x = (time) => ((time - start) / (end - start || 1)) * CHART.width;
  const y = (value) => CHART.height - 2 - (value / (peak || 1)) * (CHART.height - 6);
  const svg = shape("svg", { viewBox: `0 0 ${CHART.width} ${CHART.height}`, preserveAspectRatio: "none" });
  const legend = element("div", "legend");
  for (const { name, points } of lines) {
    const places = points.map(([time, value]) => `${x(time).toFixed(1)},${y(value).toFixed(1)}`);
    svg.append(shape("polyline", { class: name, points: places.join(" ") }));
    legend.append(element("span", name, `${name} ${format(points.at(-1)?.[1] ?? 0)}`));
  }
  const axis = [clock(start), `peak ${format(peak)}`, clock(end)].map((text) => element("span", "", text));
  figure.replaceChildren(figure.firstElementChild, legend, svg, element("div", "axis", ...axis));
}

function drawCharts(card, samples) {
  const figure = (name) => card.querySelector(`[data-chart=${name}]`);
  const flow = (read, delivered) => [
    { name: "in", points: rates(samples, read) },
    { name: "out", points: rates(samples, delivered) },
  ];
  drawChart(figure("records"), flow(READ, DELIVERED), rounded);
  drawChart(figure("bytes"), flow(BYTES_IN, BYTES_OUT), bytes);
  const backlog = samples.map((sample) => [sample[TIME], sample[BACKLOG]]);
  drawChart(figure("backlog"), [{ name: "waiting", points: backlog }], rounded);
}

/** Newest first. An unchanged list is left alone, so that its text can be selected. */
function fillList(list, items, draw) {
  const content = JSON.stringify(items);
  if (list.content === content) return;
  list.content = content;
  list.replaceChildren(...items.map(draw).reverse());
}

function totalsOf(pipeline) {
  const spool = `${bytes(pipeline.spool_bytes)}, oldest ${Math.round(pipeline.spool_seconds)} s`;
  return [
    ["Read", count(pipeline.read)],
    ["Delivered", count(pipeline.delivered)],
    ["Rejected", count(pipeline.rejected)],
    pipeline.superseded > 0 && ["Superseded", count(pipeline.superseded)],
    pipeline.dropped > 0 && ["Dropped", count(pipeline.dropped)],
    ["Pending", count(pipeline.pending)],
    pipeline.lag !== null && ["At the source", count(pipeline.lag)],
    pipeline.spooled > 0 && ["Spool", spool],
  ].filter(Boolean);
}

function update(card, pipeline) {
  const part = (selector) => card.querySelector(selector);
  card.dataset.state = part(".state").textContent = pipeline.state;
  part(".problem").textContent = pipeline.problem;
  part(".problem").hidden = !pipeline.problem;
  const total = ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value));
  part(".totals").replaceChildren(...totalsOf(pipeline).map(total));
  drawCharts(card, pipeline.samples);
  fillList(part(".logs ol"), pipeline.logs, ({ time, level, message }) =>
    element("li", level.toLowerCase(), element("time", "", clock(time)), message),
  );
  fillList(part(".rejects ol"), pipeline.rejects, ({ time, source, line, code, reason, record }) => {
    const why = `${code}: ${reason} (${source}, line ${line})`;
    return element("li", "", element("time", "", clock(time)), why, element("code", "", record));
  });
}

function offerCapture(card, name) {
  const [button, panel] = [card.querySelector(".capture"), card.querySelector(".captured")];
  const [list, note] = [panel.querySelector("ol"), panel.querySelector(".note")];
  let stream = null;
  const stop = () => {
    stream.close();
    stream = null;
    button.textContent = "Capture records";
    note.textContent = "ended";
  };
  button.onclick = () => {
    if (stream) return stop();
    list.replaceChildren();
    panel.hidden = false;
    button.textContent = "Stop capturing";
    stream = new EventSource(api(`/${name}/capture`));
    stream.onopen = () => (note.textContent = "listening for the next 100 records on their way to the sink");
    stream.onmessage = (event) => list.prepend(element("li", "", element("code", "", JSON.parse(event.data))));
    stream.onerror = stop;
  };
}

function askForTest({ name, sink }) {
  const [send, result] = [dialog.querySelector(".send"), dialog.querySelector(".result")];
  dialog.querySelector(".sink").textContent = sink;
  result.textContent = "";
  send.onclick = async () => {
    send.disabled = true;
    result.textContent = "Sending…";
    try {
      const body = dialog.querySelector("textarea").value;
      const answer = await (await fetch(api(`/${name}/test`), { method: "POST", body })).json();
      result.textContent = answer.delivered ? "Delivered." : `Not delivered: ${answer.error}`;
    } catch {
      result.textContent = "No answer came. The record may or may not have been written.";
    }
    send.disabled = false;
  };
  dialog.showModal();
}

function addCard(pipeline) {
  const card = document.querySelector("#pipeline").content.firstElementChild.cloneNode(true);
  card.dataset.name = card.querySelector("h2").textContent = pipeline.name;
  card.tags = pipeline.tags;
  card.querySelector(".tags").append(...pipeline.tags.map((tag) => element("span", "", tag)));
  const course = [pipeline.description, `${pipeline.source} → ${pipeline.sink}`];
  card.querySelector(".course").textContent = course.filter(Boolean).join(" · ");
  card.querySelector(".test").onclick = () => askForTest(pipeline);
  offerCapture(card, pipeline.name);
  for (const tag of pipeline.tags) {
    if (![...tagFilter.options].some((option) => option.value === tag)) tagFilter.add(new Option(tag, tag));
    tagFilter.hidden = false;
  }
  document.querySelector("main").append(card);
  cards.set(pipeline.name, card);
  return card;
}

async function refresh() {
  const summary = document.querySelector("#summary");
  const pipelines = await fetch(api("")).then((response) => response.json()).catch(() => null);
  document.body.classList.toggle("stale", !pipelines);
  if (pipelines) {
    for (const pipeline of pipelines) update(cards.get(pipeline.name) ?? addCard(pipeline), pipeline);
    const running = pipelines.filter((pipeline) => pipeline.state === "running").length;
    summary.textContent = `${running} of ${pipelines.length} pipelines running`;
  } else {
    summary.textContent = "The service does not answer. What follows is out of date.";
  }
  setTimeout(refresh, REFRESH_MS);
}

tagFilter.onchange = () => {
  for (const card of cards.values()) card.hidden = tagFilter.value !== "" && !card.tags.includes(tagFilter.value);
};
dialog.querySelector(".close").onclick = () => dialog.close();
refresh();
