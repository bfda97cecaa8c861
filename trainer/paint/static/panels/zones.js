// The zones step's side panel: the zones, and rules that are built from menus.

import { h, swatch } from "../shared/dom.js";
import { edit, editSetup } from "../core/server.js";
import { freeName, set, store, watch } from "../core/store.js";
import { icon, iconButton, menu, nameField, refill, toast } from "../core/widgets.js";

export function zonesPanel() {
  const zones = h("section.stack.zones"), rules = h("section.stack.rules");
  // Not by drawing the list again, which would take the cursor out of the name that was just clicked.
  const markChosen = () => zones.querySelectorAll("li").forEach((row) => row.setAttribute("aria-current", row.dataset.zone === store.zone));
  watch(({ server, drawingZone, refusals }) => [server.setup.zones.map(({ name }) => name), drawingZone, refusals], ([names, drawingZone]) => {
    refill(
      zones,
      h("h3", "Zones"),
      names.length ? h("ul.choices", names.map(zoneRow)) : h("small", "A zone is a part of the view with shares of its own, such as a driveway."),
      h("button", { "aria-label": "Draw a zone", "aria-pressed": drawingZone, onclick: () => set({ drawingZone: !drawingZone }) }, icon("polygon"), "Draw a zone"),
    );
    markChosen();
  });
  watch(({ zone }) => zone, markChosen);
  watch(({ step }) => step, (step) => step === "zones" && set({ zone: store.zone ?? store.server.setup.zones[0]?.name ?? null }));
  watch(({ server: { setup }, refusals }) => [setup.rules, setup.classes, setup.zones.map(({ name }) => name), refusals], ([all, classes]) => refill(
    rules,
    h("h3", "Rules"),
    all.length ? all.map(ruleCard) : h("small", "A rule turns on when a share passes a threshold, and tells MQTT and Prometheus."),
    h("button", { "aria-label": "Add a rule", disabled: !classes.length, onclick: addRule }, icon("plus"), "Add a rule"),
  ));
  return h("div.side", zones, rules);
}

export async function deleteZone(name) {
  if (await editSetup((setup) => (setup.zones = setup.zones.filter((zone) => zone.name !== name)))) {
    toast(`Deleted “${name}”.`, "good", ["Undo", () => edit("undo")]);
  }
}

function zoneRow(name, index) {
  const rename = async (to) => {
    const isRenamed = await editSetup((setup) => {
      for (const zone of setup.zones) if (zone.name === name) zone.name = to;
      for (const rule of setup.rules) if (rule.zone === name) rule.zone = to;
    });
    if (isRenamed) set({ zone: to });
  };
  return h(
    "li",
    { "data-zone": name, onfocusin: () => set({ zone: name }) },
    nameField(`Name of zone ${index + 1}`, name, rename),
    iconButton("close", `Delete ${name}`, () => deleteZone(name)),
  );
}

function addRule() {
  editSetup((setup) => {
    const { name } = setup.classes[0], zone = store.zone ?? setup.zones[0]?.name ?? null;
    setup.rules.push({ name: freeName(name.slice(0, 50), setup.rules), zone, classes: [name], above: 0.3 });
  });
}

function ruleCard(rule, index) {
  const { classes, zones } = store.server.setup, label = (text) => `${text} of rule ${index + 1}`;
  // `keys` may be a function of the rule as it is when the edit's turn comes.
  const change = (keys) => editSetup(({ rules: { [index]: now } }) => now && Object.assign(now, keys.call ? keys(now) : keys));
  const sideOf = ({ above }) => (above === null ? "below" : "above");
  const number = (text, value, limits, onNumber) => h("input.number", {
    type: "number", step: "any", required: true, "aria-label": label(text), value, ...limits,
    onchange: ({ target }) => target.reportValidity() && onNumber(Number(target.value)),
  });
  const inPercent = (share) => Number((100 * share).toFixed(2)), asShare = (points) => Number((points / 100).toFixed(4));
  const chips = (key, text, onToggle) => h("div.row", classes.map(({ name, colour }) => {
    const isOn = rule[key].includes(name);
    const onclick = () => onToggle(isOn ? rule[key].filter((other) => other !== name) : [...rule[key], name]);
    return h("button.chip", { "aria-label": label(`${name} ${text}`), "aria-pressed": isOn, onclick }, swatch(colour), name);
  }));
  // The whole of a ratio holds the classes and at least one more.
  const setClasses = (part, whole) => {
    const rest = whole.filter((name) => !part.includes(name));
    if (part.length) change({ classes: part, out_of: rest.length ? [...part, ...rest] : [] });
  };
  const watched = rule.classes.length > 1 ? [[null, rule.classes.join(" + ")]] : [];

  return h(
    "div.rule.stack",
    h("div.joined", nameField(label("Name"), rule.name, (name) => change({ name })), iconButton("close", `Delete rule ${index + 1}`, () => editSetup((setup) => setup.rules.splice(index, 1)))),
    h(
      "div.row",
      "On when",
      menu(label("Class"), [...watched, ...classes.map(({ name }) => [name, name])], watched.length ? null : rule.classes[0], (name) => name && setClasses([name], rule.out_of)),
      "is",
      menu(label("Direction"), [["above", "over"], ["below", "under"]], sideOf(rule), (to) => change((now) => ({ above: null, below: null, clear: null, [to]: now[sideOf(now)] }))),
    ),
    h(
      "div.row",
      number("Threshold", inPercent(rule[sideOf(rule)]), { min: 0.01, max: 99.99 }, (points) => change((now) => ({ [sideOf(now)]: asShare(points), clear: null }))),
      "% of",
      menu(label("Zone"), [[null, "the frame"], ...zones.map(({ name }) => [name, name])], rule.zone, (zone) => change({ zone })),
    ),
    h("div.row", "for", number("Hold", rule.hold, { min: 0 }, (hold) => change({ hold })), "seconds"),
    h(
      "details",
      { open: opened.has(index), ontoggle: ({ target }) => opened[target.open ? "add" : "delete"](index) },
      h("summary", "More"),
      h(
        "div.stack",
        h("small", "Count these together"),
        chips("classes", "among the classes", (part) => setClasses(part, rule.out_of)),
        h("small", "As a share of only these, such as cloud out of cloud and sky"),
        chips("out_of", "in the whole", (whole) => setClasses(rule.classes, whole)),
        h("div.row", "Off again at", h("input.number", {
          type: "number", step: "any", min: 0, max: 100, placeholder: "auto", "aria-label": label("Clearing"),
          title: "By default, a little short of the threshold", value: rule.clear === null ? "" : inPercent(rule.clear),
          onchange: ({ target }) => change({ clear: target.value === "" ? null : asShare(target.value) }),
        }), "%"),
      ),
    ),
  );
}

const opened = new Set(); // the rules whose "More" is open
