// The chosen zone's shares through the footage, with the rules' spells and the doubtful moments.

import { TimeChart } from "../shared/chart.js";
import { fill, h, swatch } from "../shared/dom.js";
import { counted, percent, withMargin } from "../shared/words.js";
import { getJson, oneAtATime, pause } from "../core/server.js";
import { open, set, store, watch } from "../core/store.js";
import { menu, refill } from "../core/widgets.js";
import { source } from "../stage/layers.js";

const REST_MS = 300; // between requests, while labels keep coming
const BANDS = {
  teacher: "Bands show doubt; an exported model has margins.",
  model: "Bands are the exported model's margins.",
};

export function timelinePanel() {
  let data = null;
  const formatX = (x) => {
    const caption = data.points[Math.round(x)]?.caption ?? "";
    return store.server.footage.files === 1 ? caption.split(" · ")[0] : caption.replace(/\.\w+$/, "").slice(0, 24);
  };
  const chart = new TimeChart({ label: "Shares through the footage", formatX, onPick: (index) => open(data.points[index]) });
  const controls = h("div.row"), legend = h("div.row.legend"), notes = h("div.row.legend"), empty = h("p.empty.faint");

  const draw = () => {
    const points = data?.points ?? [];
    chart.node.hidden = !points.length;
    empty.hidden = points.length > 0;
    fill(empty, store.server.teacher.generation || source() === "model" ? "Labelling the footage…" : "Paint two classes, and their shares through the footage appear here.");
    if (!points.length) return [legend, notes].forEach((node) => fill(node));
    const { classes, zones, rules } = data.setup, area = zones.findIndex(({ name }) => name === store.zone) + 1;
    const here = points.findIndex(({ id }) => id === store.frame), margins = points.map(({ areas }) => areas[area].margin);
    const series = classes.map(({ name, colour }, index) => ({ name, colour, margins, values: points.map(({ areas }) => areas[area].shares[index]) }));
    const own = rules.map((rule, index) => ({ ...rule, index })).filter(({ zone }) => zone === (zones[area - 1]?.name ?? null));
    const spells = (rule, state) => runs(points.map(({ states }) => states[rule.index] === state));
    const spans = (state, tone, words) => own.flatMap((rule, lane) => spells(rule, state).map(
      ([from, to]) => ({ from: from - 0.5, to: to + 0.5, lane, tone, label: `Rule ${rule.name} ${words}` }),
    ));
    const summed = own.filter((rule) => rule.classes.length > 1 || rule.out_of.length);
    const doubtful = points.flatMap(({ warning }, x) => (warning ? [{ x, label: `Doubtful: ${warning}`, tone: "warn" }] : []));
    chart.show({
      xs: points.map((_, index) => index),
      series: [...series, ...summed.map(({ name, index }) => ({ name: `rule ${name}`, colour: "var(--ink)", values: points.map(({ values }) => values[index]) }))],
      spans: [...spans("on", "bad", "is on"), ...spans("unknown", "warn", "is unknown until a reading has lasted for its hold time")],
      moments: doubtful,
      levels: own.map((rule) => rule.above ?? rule.below),
      cursor: here < 0 ? null : here,
    });
    fill(legend, series.map(({ name, colour, values }) => h("span", swatch(colour), ` ${name} `, here >= 0 && h("strong", withMargin(values[here], margins[here])))));
    return fill(
      notes,
      own.map((rule) => {
        const { name, index } = rule, times = spells(rule, "on").length;
        const share = points.filter(({ states }) => states[index] === "on").length / points.length;
        return h(`span.badge${share ? ".bad" : ""}`, share ? `${name}: on ${times === 1 ? "once" : `${times} times`}, ${percent(share)} of the footage` : `${name}: never on`);
      }),
      own.some((rule) => spells(rule, "unknown").length) && h("span.badge.warn", "amber: unknown until readings agree for the hold time"),
      doubtful.length > 0 && h("span.badge.warn", counted(doubtful.length, "doubtful moment")),
      points.length < data.total && h("small.row", h("i.spinner"), `${points.length} of ${data.total} moments`),
      h("small.push", BANDS[source()]),
    );
  };

  const wanted = ({ step, server }) => step === "zones" && [source(), server.setup_tag, server.teacher, server.served, server.footage.read, server.export.installed?.stamp];
  watch(wanted, oneAtATime(async () => {
    if (store.step !== "zones") return;
    data = await getJson(`timeline?by=${source()}`);
    draw();
    await pause(REST_MS);
  }));
  watch(({ zone, frame }) => [zone, frame], draw);
  watch(({ server, zone }) => [server.setup.zones.map(({ name }) => name), zone, Boolean(server.export.installed), source()], ([names, zone, hasModel, by]) => refill(
    controls,
    menu("Zone of the timeline", [[null, "Whole frame"], ...names.map((name) => [name, name])], zone, (name) => set({ zone: name })),
    hasModel && menu("Labelled by", [["teacher", "Live prediction"], ["model", "Exported model"]], by, (choice) => set({ by: choice })),
  ));
  return h("section.timeline.stack", { "aria-label": "Timeline" }, h("div.row.legend", controls, legend), chart.node, empty, notes);
}

/** The [first, last] indices of each run of true values. */
function runs(flags) {
  const found = [];
  flags.forEach((flag, index) => {
    if (flag && flags[index - 1]) found.at(-1)[1] = index;
    else if (flag) found.push([index, index]);
  });
  return found;
}
