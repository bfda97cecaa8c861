// A chart of values over time, with margin bands, marked spans and moments. Its styles are in theme.css.

import { fill, h, svg, swatch } from "./dom.js";
import { percent, withMargin } from "./words.js";

const LEFT = 40, RIGHT = 10, TOP = 8, AXIS = 18, LANE = 8; // pixels
const TICK_SPACING = 130, TICK_SPACING_PER_LETTER = 11; // the first and last labels are not centred
const MOST_DOTS = 40;

export class TimeChart {
  /**
   * Put `node` in the page, and give it a height if 10rem does not suit.
   * `formatX(x)` and `formatY(value)` word the axes. `onPick(index)` hears of a click, or of Enter.
   */
  constructor({ label, formatX = String, formatY = percent, onPick = null }) {
    Object.assign(this, { formatX, formatY, data: { xs: [] }, hovered: null });
    this.plot = svg("svg", { "aria-hidden": true });
    this.hoverLine = svg("line.hover");
    this.tip = h("div.tip", { hidden: true, role: "status" });
    const pick = () => this.hovered !== null && onPick?.(this.hovered);
    this.node = h(onPick ? "div.chart.pickable" : "div.chart", {
      tabindex: 0,
      role: "group",
      "aria-label": label,
      onpointermove: (event) => this.hover(this.indexAt(event)),
      onpointerleave: () => this.hover(null),
      onblur: () => this.hover(null),
      onclick: (event) => {
        this.hover(this.indexAt(event));
        pick();
      },
      onkeydown: (event) => {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key], last = this.data.xs.length - 1;
        if (event.key === "Enter") pick();
        if (!step || last < 0) return;
        event.stopPropagation();
        this.hover(Math.max(0, Math.min(last, (this.hovered ?? last + 1) + step)));
      },
    }, this.plot, this.tip);
    new ResizeObserver(() => this.draw()).observe(this.node);
  }

  /**
   * Only `xs` is required. A tone is "good", "warn" or "bad"; without one, a mark has the accent colour.
   *   xs       ascending numbers
   *   series   [{ name, colour, values, margins? }], with an entry for each x; a null value is a gap
   *   spans    [{ from, to, label, tone?, lane? }], drawn under the plot in lanes that count from 0
   *   moments  [{ x, label, tone? }], drawn as dots above it
   *   levels   [value], drawn as dashed lines
   *   cursor   an x to mark
   *   range    [first x, last x]; by default, those of `xs`
   *   top      the value at the top of the axis; by default, 1
   */
  show(data) {
    this.data = { series: [], spans: [], moments: [], levels: [], top: 1, ...data };
    this.draw();
  }

  draw() {
    const { xs, series, spans, moments, levels, cursor, range, top } = this.data;
    const { clientWidth: width, clientHeight: height } = this.node;
    if (!xs.length || !width) {
      fill(this.plot);
      this.hover(null);
      return;
    }
    const [first, last] = range ?? [xs[0], xs.at(-1)];
    const lanes = Math.max(0, ...spans.map(({ lane = 0 }) => lane + 1));
    const right = width - RIGHT, bottom = height - AXIS - lanes * LANE;
    const x = (at) => LEFT + (right - LEFT) * (last > first ? clamp((at - first) / (last - first)) : 0.5);
    const y = (value) => bottom - (bottom - TOP) * clamp(value / top);
    const across = (kind, value) => svg(`line.${kind}`, { x1: LEFT, x2: right, y1: y(value), y2: y(value) });
    const spacing = Math.max(TICK_SPACING, TICK_SPACING_PER_LETTER * this.formatX(last).length);
    const ticks = last > first ? Math.max(1, Math.floor((right - LEFT) / spacing)) : 0;
    this.x = x;
    this.hoverLine.setAttribute("y2", bottom);
    fill(
      this.plot,
      [0, top / 2, top].map((value) => [
        across("grid", value),
        svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, this.formatY(value)),
      ]),
      Array.from({ length: ticks + 1 }, (_, tick) => {
        const at = first + ((last - first) * tick) / (ticks || 1);
        const anchor = tick === 0 ? "start" : tick === ticks ? "end" : "middle";
        return svg("text", { x: x(at), y: height - 3, "text-anchor": anchor }, this.formatX(at));
      }),
      spans.map(({ from, to, tone, lane = 0 }) => {
        const box = { class: tone, x: x(from), width: Math.max(2, x(to) - x(from)) };
        return [
          svg("rect.span.wash", { ...box, y: TOP, height: bottom - TOP }),
          svg("rect.span", { ...box, y: bottom + 3 + lane * LANE, height: LANE - 3, rx: 2 }),
        ];
      }),
      series.map((one) => drawSeries(one, xs.map(x), y)),
      levels.map((value) => across("level", value)),
      moments.map((moment) => svg("circle.moment", { class: moment.tone, cx: x(moment.x), cy: 4, r: 3 })),
      Number.isFinite(cursor) && svg("line.cursor", { x1: x(cursor), x2: x(cursor), y1: 0, y2: bottom }),
      this.hoverLine,
    );
    this.hover(this.hovered < xs.length ? this.hovered : null);
  }

  indexAt(event) {
    if (!this.data.xs.length || !this.x) return null;
    const wanted = event.clientX - this.node.getBoundingClientRect().left;
    const distances = this.data.xs.map((at) => Math.abs(this.x(at) - wanted));
    return distances.indexOf(Math.min(...distances));
  }

  hover(index) {
    this.hovered = index;
    this.tip.hidden = index === null;
    this.hoverLine.style.display = index === null ? "none" : "";
    if (index === null) return;
    const { xs, series, spans, moments } = this.data, at = xs[index], x = this.x(at);
    const reading = ({ values, margins }) =>
      (margins ? withMargin(values[index], margins[index]) : this.formatY(values[index]));
    const marks = [
      ...spans.filter(({ from, to }) => from <= at && at <= to),
      ...moments.filter((moment) => Math.abs(this.x(moment.x) - x) < 2),
    ];
    fill(
      this.tip,
      h("strong", this.formatX(at)),
      series
        .filter(({ values }) => values[index] !== null)
        .map((one) => h("div", swatch(one.colour), ` ${one.name} ${reading(one)}`)),
      [...new Set(marks.map((mark) => mark.label))].map((label) => h("div.faint", label)),
    );
    this.hoverLine.setAttribute("x1", x);
    this.hoverLine.setAttribute("x2", x);
    const onLeft = x > this.node.clientWidth / 2;
    this.tip.style.left = `${Math.max(0, onLeft ? x - 10 - this.tip.offsetWidth : x + 10)}px`;
  }
}

function clamp(share) {
  return Math.max(0, Math.min(1, share));
}

function drawSeries({ colour, values, margins }, xs, y) {
  const runs = [[]]; // of indices, between gaps
  values.forEach((value, index) => (value === null ? runs.push([]) : runs.at(-1).push(index)));
  const points = (run, sign) => run.map((i) => `${xs[i]},${y(values[i] + sign * (margins?.[i] ?? 0))}`);
  return runs.filter((run) => run.length).map((run) => [
    margins && svg("polygon.band", { fill: colour, points: [...points(run, 1), ...points(run, -1).reverse()] }),
    svg("polyline.series", { stroke: colour, points: points(run, 0) }),
    (run.length === 1 || xs.length <= MOST_DOTS)
      && run.map((i) => svg("circle", { fill: colour, cx: xs[i], cy: y(values[i]), r: 2.5 })),
  ]);
}
