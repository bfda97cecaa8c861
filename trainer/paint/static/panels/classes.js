// The painting step's side panel: the classes, and which layers to show.

import { h, swatch } from "../shared/dom.js";
import { edit, editSetup } from "../core/server.js";
import { classOf, paintedClasses, set, store, watch } from "../core/store.js";
import { dialog, icon, iconButton, menu, refill, toast } from "../core/widgets.js";
import { leastSure } from "./filmstrip.js";

// Far apart, also to the colour-blind, and unlike snow, cloud, tarmac and soil.
const COLOURS = ["#2f8cff", "#ff9f1c", "#e83e8c", "#1fc98e", "#9b5cff", "#ffe14d", "#22d3ee", "#ef4444", "#a3e635", "#a16207"];
const LAYERS = [["strokes", "Your strokes", "S"], ["prediction", "Prediction", "T"], ["doubt", "Doubt", "D"]];

export function classesPanel() {
  const list = h("ul.choices"), layers = h("div.layers");
  const field = h("input", { id: "new-class", "aria-label": "New class", maxlength: 60, autocomplete: "off", required: true });
  const onsubmit = async (event) => {
    event.preventDefault();
    const name = field.value;
    field.value = "";
    if (!await addClass(name)) field.value ||= name;
  };

  watch(({ server, value, tool }) => [server.setup.classes, value, tool === "eraser", paintedClasses()], ([classes, value, erases, painted]) => {
    field.placeholder = ["Such as snow or car", "And what else is there"][classes.length] ?? "Another class";
    refill(list, classes.map((each, index) => h(
      "li",
      h(
        "button.quiet.choice",
        { "aria-label": each.name, "aria-pressed": !erases && each.values.includes(value), onclick: () => chooseClass(index) },
        swatch(each.colour),
        h("span.text", each.name),
        !painted.includes(each) && h("small", "no strokes"),
        index < 9 && h("kbd", index + 1),
      ),
      iconButton("edit", `Edit ${each.name}`, () => editClass(each)),
    )));
  });
  watch((all) => all.layers, (shown) => refill(layers, LAYERS.map(([name, label, key]) => h(
    "label.row",
    h("input", { type: "checkbox", "aria-label": label, checked: shown[name], onchange: () => toggleLayer(name) }),
    h(`i.sample.${name}`),
    label,
    h("kbd.push", key),
  ))));
  watch(({ frame, server }) => frame !== null && !server.setup.classes.length, (isFirstThing) => isFirstThing && setTimeout(() => field.focus()));
  return h(
    "div.side",
    h("section.stack", h("h3", "Classes"), list, h("form.joined", { onsubmit }, field, h("button", { "aria-label": "Add the class" }, icon("plus")))),
    h("section.stack", h("h3", "Show"), layers, h("small", "Hold ", h("kbd", "V"), " for the bare picture.")),
    leastSure(),
  );
}

export function toggleLayer(name) {
  set({ layers: { ...store.layers, [name]: !store.layers[name] } });
}

export function chooseClass(index) {
  const chosen = store.server.setup.classes[index];
  if (chosen) set({ value: chosen.values[0], tool: store.tool === "polygon" ? "polygon" : "brush" });
}

async function addClass(name) {
  const isAdded = await editSetup(({ classes }) => {
    const colour = COLOURS.find((free) => !classes.some((each) => each.colour === free)) ?? COLOURS[classes.length % COLOURS.length];
    classes.push({ name, colour, values: [store.server.next_value] });
  });
  if (isAdded) chooseClass(store.server.setup.classes.length - 1);
  return isAdded;
}

function editClass({ name, colour, values }) {
  const others = store.server.setup.classes.filter((each) => each.name !== name);
  const own = (setup) => setup.classes.find((each) => each.values.includes(values[0])) ?? {};
  const without = (setup) => setup.classes.filter((each) => each !== own(setup));

  dialog("Edit the class", (close) => {
    const nameInput = h("input", { "aria-label": "Name", value: name, maxlength: 60, required: true, autofocus: true });
    const colourInput = h("input", { type: "color", "aria-label": "Colour", value: colour });
    const apply = async (change, message) => {
      if (!await editSetup(change)) return;
      close();
      if (message) toast(message, "good", ["Undo", () => edit("undo")]);
    };
    const onsubmit = (event) => {
      event.preventDefault();
      const tidy = nameInput.value.normalize().trim().replace(/\s+/g, " ");
      apply((setup) => {
        Object.assign(own(setup), { name: tidy, colour: colourInput.value });
        renameInRules(setup, name, tidy);
      });
    };
    const merge = (into) => into && apply((setup) => {
      const kept = without(setup);
      kept.find((each) => each.name === into.name)?.values.push(...values);
      setup.classes = kept;
      renameInRules(setup, name, into.name);
    }, `“${name}” is now part of “${classOf(into.values[0]).name}”.`);
    const remove = () => apply((setup) => (setup.classes = without(setup)), `Deleted “${name}” and its strokes.`);
    return h(
      "form.stack",
      { onsubmit },
      h("div.joined", nameInput, colourInput),
      others.length > 0 && menu("Merge into", [[null, "Merge into another class…"], ...others.map((each) => [each, each.name])], null, merge),
      h("div.row", h("button.danger", { type: "button", onclick: remove }, "Delete"), h("button.primary.push", "Save")),
    );
  });
}

function renameInRules(setup, from, to) {
  for (const rule of setup.rules) {
    for (const key of ["classes", "out_of"]) rule[key] = [...new Set(rule[key].map((name) => (name === from ? to : name)))];
  }
}
