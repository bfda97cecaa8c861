// The live page. Names come from users, so they enter the page only as text, never as markup.
"use strict";

const POLL_MS = 500;
const CHART_BARS = 60;
const RATE_SECONDS = 5;
const STAGE_COLOURS = [
  "#8d99a6", "#4e79a7", "#f28e2b", "#59a14f", "#e15759", "#76b7b2",
  "#edc948", "#b07aa1", "#ff9da7", "#9c755f", "#2f4b7c", "#a0cbe8",
];
const WARNINGS = {
  unfamiliar: "This picture is unlike the training pictures, so zones are unknown, and rules hold for a while.",
  frozen: "The picture has stopped changing, so zones are unavailable.",
  silent: "No frames are coming, so zones are unavailable.",
};

const cards = new Map();
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const milliseconds = (seconds) => `${(1000 * seconds).toFixed(1)} ms`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function element(tag, text = "", style = {}) {
  const made = document.createElement(tag);
  made.textContent = text;
  Object.assign(made.style, style);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function legendItem(colour, text) {
  const item = element("li", text);
  item.prepend(element("i", "", { background: colour }));
  return item;
}

// The classes that are present, largest first.
function present(camera, shareOf) {
  return camera.classes
    .map((name, id) => ({ name, share: shareOf(name, id), colour: `rgb(${camera.colours[id]})` }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share);
}

function legend(classes) {
  return classes.map(({ colour, name, share }) => legendItem(colour, `${name} ${percent(share)}`));
}

class Card {
  constructor(name) {
    this.node = document.querySelector("#camera").content.firstElementChild.cloneNode(true);
    this.query = `?camera=${encodeURIComponent(name)}`;
    this.readings = [];
    this.bars = [];
    this.part("h2").textContent = name;
    this.part(".save").href = `frame.png${this.query}`;
    this.part(".picture").hidden = this.part(".save").hidden = true;
  }

  part(selector) {
    return this.node.querySelector(selector);
  }

  show(camera, clock) {
    this.node.dataset.status = this.part(".status").textContent = camera.status;
    this.part(".warning").textContent = WARNINGS[camera.status] ?? "";
    this.part(".dropped").textContent = camera.dropped.toLocaleString();
    this.part(".rejected").textContent = camera.rejected.toLocaleString();
    this.part(".details").textContent = camera.size
      ? `${camera.size.join("×")}, model ${camera.model}, last frame ${camera.age.toFixed(0)} s ago`
      : `model ${camera.model}, no frame yet`;
    const down = camera.status === "silent" || camera.status === "frozen";
    this.part(".legend").replaceChildren(...(down ? [] : legend(present(camera, (_, id) => camera.coverage[id]))));
    this.showZones(camera);
    this.showSpeed(camera, clock);
    this.showPicture(camera);
  }

  showZones(camera) {
    const outlines = camera.polygons.map(([, corners]) => shape("polygon", { points: corners.join(" ") }));
    this.part(".picture svg").replaceChildren(...outlines);
    this.part(".zone-names").replaceChildren(...camera.polygons.map(([name, corners]) => {
      const [x, y] = corners.reduce((a, b) => (b[0] + b[1] < a[0] + a[1] ? b : a));
      return element("span", name, { left: `${100 * x}%`, top: `${100 * y}%` });
    }));
    this.part(".zones").replaceChildren(...camera.zones.flatMap(([name, zone]) => {
      const classes = present(camera, (className) => zone.coverage[className]);
      const bar = Object.assign(element("div"), { className: "bar" });
      bar.append(...classes.map((each) => element("i", "", { width: `${100 * each.share}%`, background: each.colour })));
      const list = element("ul");
      list.append(...legend(classes));
      if (zone.unknown > 0) list.append(legendItem("var(--line)", `unknown ${percent(zone.unknown)}`));
      return [element("h3", `Zone: ${name}`), bar, list];
    }));
    this.part(".rules").replaceChildren(...camera.rules.map(([name, { state, value }]) => {
      const text = `Rule ${name}: ${state}${value === null ? "" : ` (${percent(value)})`}`;
      return Object.assign(element("li", text), { className: state });
    }));
  }

  // The daemon keeps only running totals; rates and means are their differences.
  showSpeed(camera, clock) {
    if (camera.published < this.readings.at(-1)?.published) this.readings = []; // the daemon has restarted
    const before = this.readings.at(-1) ?? { published: 0, stage_seconds: {} };
    this.readings.push({ clock, ...camera });
    while (this.readings.length > 2 && this.readings[0].clock < clock - RATE_SECONDS) this.readings.shift();
    const oldest = this.readings[0];
    const rate = (camera.published - oldest.published) / (clock - oldest.clock);
    this.part(".rate").textContent = Number.isNaN(rate) ? "–" : rate.toFixed(1);

    const frames = camera.published - before.published;
    const stages = Object.keys(camera.stage_seconds);
    if (frames > 0) {
      const means = stages.map((stage) => (camera.stage_seconds[stage] - (before.stage_seconds[stage] ?? 0)) / frames);
      this.bars = [...this.bars.slice(1 - CHART_BARS), means];
    }
    const latest = this.bars.at(-1);
    this.part(".latency").textContent = latest ? milliseconds(sum(latest)) : "–";
    if (latest) this.drawChart(stages, latest);
  }

  drawChart(stages, latest) {
    const colour = (index) => STAGE_COLOURS[index % STAGE_COLOURS.length];
    const top = Math.max(...this.bars.map(sum));
    const chart = this.part(".chart");
    this.part(".speed").hidden = false;
    chart.setAttribute("viewBox", `0 0 ${CHART_BARS} 1`);
    chart.replaceChildren(...this.bars.flatMap((means, place) => {
      const x = CHART_BARS - this.bars.length + place;
      let y = 1;
      return means.map((mean, index) =>
        shape("rect", { x, y: (y -= mean / top), width: 0.85, height: mean / top, fill: colour(index) }));
    }));
    this.part(".scale").textContent = `0 to ${milliseconds(top)}`;
    this.part(".stages").replaceChildren(
      ...stages.map((stage, index) => legendItem(colour(index), `${stage} ${milliseconds(latest[index] ?? 0)}`)));
  }

  // The daemon draws a picture only if it is new and its card is on the screen.
  async showPicture(camera) {
    const box = this.node.getBoundingClientRect();
    if (this.loading || !camera.size || this.shown === camera.published) return;
    if (box.bottom < 0 || box.top > innerHeight) return;
    this.loading = true;
    try {
      const response = await get(`overlay.jpg${this.query}`);
      const image = this.part("img");
      const old = image.src;
      image.src = URL.createObjectURL(await response.blob());
      URL.revokeObjectURL(old);
      this.part(".picture").style.maxWidth = `${(80 * camera.size[0]) / camera.size[1]}vh`;
      this.part(".picture").hidden = this.part(".save").hidden = false;
      this.shown = camera.published;
    } catch {
      // The last picture stays until the next poll.
    }
    this.loading = false;
  }
}

async function get(path) {
  // Against the origin, because fetch refuses an address that has a login in it.
  const address = new URL(path, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response;
}

function show(state) {
  const names = new Set(state.cameras.map((camera) => camera.name));
  for (const [name, card] of cards) {
    if (names.has(name)) continue;
    card.node.remove();
    cards.delete(name);
  }
  for (const camera of state.cameras) {
    if (!cards.has(camera.name)) {
      cards.set(camera.name, new Card(camera.name));
      document.querySelector("main").append(cards.get(camera.name).node);
    }
    cards.get(camera.name).show(camera, state.clock);
  }
  document.querySelector("#empty").hidden = names.size > 0;
  const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
  return state.ready ? `${count(names.size, "camera")}, ${count(state.workers, "worker")}` : "Not ready yet…";
}

async function poll() {
  if (!document.hidden) {
    const state = await get("state.json").then((response) => response.json()).catch(() => null);
    document.body.classList.toggle("offline", !state);
    document.querySelector("#summary").textContent = state ? show(state) : "The daemon does not answer.";
  }
  setTimeout(poll, POLL_MS);
}

poll();
