// A camera's last hour or day: shares, doubt, and changes of its rules and status.

import { cssColour } from "./readings.js";
import { refill } from "./redraw.js";
import { ask } from "./requests.js";
import { TimeChart } from "./shared/chart.js";
import { h, swatch } from "./shared/dom.js";

const SPANS = { Hour: 3600, Day: 86400 };
const REFRESH = 10; // seconds
const MOST_SERIES = 6, MOST_CHANGES = 12;
const TONES = { unfamiliar: "warn", silent: "bad", frozen: "bad" };
const WHOLE = ""; // no zone can have this name

export class History {
  constructor(name, feed) {
    Object.assign(this, { name, feed, span: SPANS.Day, askedAt: -Infinity, isChosen: false });
    const formatX = (time) => this.timeOfDay(time);
    this.shares = new TimeChart({ label: "Shares over time", formatX });
    this.doubt = new TimeChart({ label: "The margin over time", formatX, formatY: (margin) => `± ${Math.round(100 * margin)}` });
    this.doubt.node.classList.add("low");
    this.area = h("select", { "aria-label": "Zone", onchange: () => this.load() });
    this.buttons = Object.entries(SPANS).map(([label, span]) => h("button", {
      onclick: () => Object.assign(this, { span, isChosen: true }).load(),
    }, label));
    [this.legend, this.doubtLegend, this.changes] = [h("ul.legend"), h("ul.legend"), h("ol.changes")];
    this.blank = h("p.faint", "Nothing has been recorded yet.");
    this.charts = h("div.stack", this.shares.node, this.legend, h("h3", "Doubt"), this.doubt.node, this.doubtLegend);
    this.node = h(
      "section.panel.stack.history",
      h("div.row", h("h3", "History"), h("div.row.push", this.area, this.buttons)),
      this.blank, this.charts, this.changes,
    );
    this.charts.hidden = true;
  }

  draw(camera) {
    refill(this.area, camera.zones.map((zone) => h("option", { value: zone }, zone)), h("option", { value: WHOLE }, "Whole frame"));
    this.area.hidden = !camera.zones.length;
    const key = JSON.stringify([this.feed.state.run, camera.plan, camera.status, camera.rules]);
    const isDue = key !== this.key || Date.now() - this.askedAt > 1000 * REFRESH;
    this.camera = camera;
    if (!isDue || document.hidden || !this.feed.isCurrent) return;
    this.key = key;
    this.load();
  }

  async load() {
    const zone = this.area.value, span = this.span, askedAt = this.askedAt = Date.now();
    const past = await ask("history.json", { camera: this.name, span, ...(zone !== WHOLE && { zone }) }).catch(() => null);
    if (!past || askedAt !== this.askedAt) return;
    // A camera that has only just started has too few points for a day's chart.
    const isYoung = !(past.clock - past.doubt.times[0] > SPANS.Hour);
    if (!this.isChosen && isYoung && span === SPANS.Day) {
      this.span = SPANS.Hour;
      this.load();
    } else {
      this.show(past, zone);
    }
  }

  show(past, zone) {
    this.buttons.forEach((button) => button.setAttribute("aria-pressed", SPANS[button.textContent] === this.span));
    const changes = past.changes.sort((a, b) => a.time - b.time), earliest = past.clock - this.span;
    const began = Math.min(past.doubt.times[0] ?? past.clock, changes[0]?.time ?? past.clock);
    const range = [Math.max(earliest, Math.min(began, past.clock - 6 * past.step)), past.clock];
    const spansOf = (rule) => spans(changes.filter((change) => change.rule === rule), past.clock).filter(({ to }) => to > earliest);
    const outages = spansOf(null).filter(({ state }) => state in TONES)
      .map((span) => ({ ...span, tone: TONES[span.state], label: `${span.state}: ${span.reason}` }));
    const rules = this.camera.rules.map((rule, lane) => spansOf(rule.name).filter(({ state }) => state === "on")
      .map((span) => ({ ...span, lane, label: `${rule.name} is on` })));
    const { times: xs, columns: [margins, ...columns] } = withGaps(past.shares, outages, past.step);
    const series = columns
      .map((values, id) => ({ name: past.classes[id], colour: cssColour(past.colours[id]), values, margins }))
      .sort((a, b) => Math.max(...b.values) - Math.max(...a.values))
      .slice(0, MOST_SERIES);
    const levels = this.camera.rules
      .filter((rule) => (rule.zone ?? WHOLE) === zone && !rule.out_of.length)
      .map((rule) => rule.above ?? rule.below);
    const doubt = withGaps(past.doubt, outages.filter(({ tone }) => tone === "bad"), past.step), [values = []] = doubt.columns;
    this.blank.hidden = values.length > 0;
    this.charts.hidden = !this.blank.hidden;
    this.shares.show({ xs: xs.length ? xs : [past.clock], series, levels, range, spans: rules.flat() });
    this.doubt.show({
      xs: doubt.times,
      series: [{ name: "margin", colour: "var(--faint)", values }],
      top: [0.1, 0.2, 0.5].find((top) => top >= Math.max(...values)) ?? 1,
      spans: outages,
      range,
    });
    const key = (colour, name) => h("li", swatch(colour), h("span", name));
    refill(
      this.legend,
      series.map(({ colour, name }) => key(colour, name)),
      rules.filter((lane) => lane.length).map(([{ label }]) => key("var(--accent)", label)),
    );
    refill(this.doubtLegend, key("var(--faint)", "margin"), key("var(--warn)", "unfamiliar"), key("var(--bad)", "silent or frozen"));
    refill(this.changes, changes.filter(({ time }) => time > earliest).slice(-MOST_CHANGES).reverse().map((change) => h(
      "li",
      h("time.faint", this.timeOfDay(change.time)),
      h("span", h("b", change.rule ?? "The camera"), ` is ${change.state}`, change.reason && `: ${change.reason}`),
    )));
  }

  timeOfDay(time) {
    return this.feed.date(time).toLocaleTimeString([], { timeStyle: this.span === SPANS.Hour ? "medium" : "short" });
  }
}

/** Each change, with the time for which it held. */
function spans(changes, now) {
  return changes.map((change, index) => ({ ...change, from: change.time, to: changes[index + 1]?.time ?? now }));
}

/** A series with nulls between the points that an outage separates, so that no line bridges it. */
function withGaps({ times, columns }, outages, step) {
  const rows = times.flatMap((time, index) => {
    const last = times[index - 1], isApart = time - last > 1.5 * step;
    const gap = isApart && outages.some(({ from, to }) => from < time - step / 2 && to > last + step / 2);
    return [...(gap ? [[(last + time) / 2, null]] : []), [time, index]];
  });
  return {
    times: rows.map(([time]) => time),
    columns: columns.map((values) => rows.map(([, index]) => (index === null ? null : values[index]))),
  };
}
