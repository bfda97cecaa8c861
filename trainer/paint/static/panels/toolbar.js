// The bar above the stage, and the line below it that says what to do next.

import { fill, h } from "../shared/dom.js";
import { counted } from "../shared/words.js";
import { edit } from "../core/server.js";
import { currentFrame, open, paintedClasses, set, store, watch } from "../core/store.js";
import { iconButton, refill } from "../core/widgets.js";

export const BRUSH_WIDTHS = [3, 160];
const TOOLS = [["brush", "Brush", "B"], ["eraser", "Eraser", "E"], ["polygon", "Polygon", "P"], ["pan", "Move the view", "H"]];
const ENOUGH_FRAMES = 5; // for export to call a model ready

export function toolbar(stage) {
  const tools = h("div.row"), history = h("div.row"), caption = h("span.caption.faint");
  const [min, max] = BRUSH_WIDTHS.map(Math.log);
  const oninput = ({ target }) => set({ brush: Math.exp(target.value) });
  const width = h("input", { type: "range", min, max, step: "any", "aria-label": "Brush size", title: "Brush size ([ and ])", oninput });
  const peek = (bare) => () => set({ bare });
  const bare = iconButton("eye", "Hold for the bare picture", null, {
    key: "V", onpointerdown: peek(true), onpointerup: peek(false), onpointerleave: peek(false), oncontextmenu: (event) => event.preventDefault(),
  });

  watch(({ step, tool }) => ({ step, tool }), ({ step, tool }) => {
    tools.hidden = width.hidden = step !== "paint";
    width.disabled = tool !== "brush" && tool !== "eraser";
    refill(tools, TOOLS.map(([name, label, key]) => iconButton(name, label, () => set({ tool: name }), { key, "aria-pressed": name === tool })));
  });
  watch(({ brush }) => brush, (brush) => (width.value = Math.log(brush)));
  watch(({ server }) => server.history, ({ undo, redo }) => refill(
    history,
    iconButton("undo", "Undo", () => edit("undo"), { key: "Ctrl+Z", disabled: !undo }),
    iconButton("redo", "Redo", () => edit("redo"), { key: "Ctrl+Shift+Z", disabled: !redo }),
  ));
  watch((all) => currentFrame()?.caption ?? all.caption, (text) => fill(caption, text));
  return h("div.toolbar", tools, width, history, caption, bare, iconButton("fit", "Show the whole picture", () => stage.zoom(), { key: "F" }));
}

export function hint(stage) {
  const node = h("div.hint.row", { role: "status" });
  const actions = {
    "Close it": () => stage.tool?.finish?.(),
    "Start again": () => stage.tool?.clear?.(),
    "Next frame": () => open(nextToPaint()),
    "Draw zones": () => set({ step: "zones" }),
    "Paint this frame": () => set({ step: "paint" }),
  };
  watch(advice, ([text, ...buttons]) => fill(node, h("span", text), buttons.map((name) => h("button", { onclick: actions[name] }, name))));
  return node;
}

/** The varied frames come first, then those that the prediction is least sure of. */
export function nextToPaint() {
  const { frames, least_sure: leastSure } = store.server, here = frames.findIndex(({ id }) => id === store.frame);
  return [...frames.slice(here + 1), ...leastSure, ...frames].find(({ id, strokes }) => strokes === null && id !== store.frame);
}

function advice({ server, step, tool, corners, drawingZone, zone }) {
  if (corners > 2) return ["Click the first corner, or press Enter, to close the polygon.", "Close it", "Start again"];
  if (corners || (step === "zones" ? drawingZone : tool === "polygon")) return ["Click each corner. Backspace takes one back."];
  if (step === "zones") {
    if (zone !== null) return ["Drag corners, or the dots between them. Double-click a corner to remove it.", "Paint this frame"];
    if (!server.setup.zones.length) return ["Draw a zone around the part that matters, or add a rule for the whole frame.", "Paint this frame"];
    return ["Click the timeline to see that moment. Are its labels wrong?", "Paint this frame"];
  }
  const { classes } = server.setup, painted = paintedClasses();
  const bare = classes.find((each) => !painted.includes(each));
  if (!classes.length) return ["Start by naming what you want to measure, such as snow."];
  if (bare) return [`Choose “${bare.name}”, and paint a stroke or two on it.`];
  if (classes.length < 2) return ["Add a second class for what else is in the picture, and paint that too."];
  if (server.teacher.status === "starting") return ["The teacher is loading; the first time, it downloads 88 MB. Paint on meanwhile."];
  if (server.teacher.status === "failed") return ["There is no prediction, but strokes are saved, and the preset default needs no teacher."];
  if (server.teacher.backlog > 1) return [`The teacher has ${server.teacher.backlog} painted frames still to read. Paint on meanwhile.`];
  const done = server.frames.filter(({ strokes }) => strokes !== null).length, next = nextToPaint() ? ["Next frame"] : [];
  if (done >= ENOUGH_FRAMES && !server.footage.files) return [`${counted(done, "frame")} painted. Add footage to see how the prediction does on others.`, ...next, "Draw zones"];
  const toCheck = server.least_sure.length ? "the least sure ones look right too" : "the tint looks right on each";
  if (done >= ENOUGH_FRAMES) return [`${counted(done, "frame")} painted. If ${toCheck}, go on.`, ...next, "Draw zones"];
  return [`Paint where the tint is wrong or hatched. ${counted(done, "frame")} painted; aim for ${ENOUGH_FRAMES} or more.`, ...next];
}
