// The keyboard: one table, which both works the keys and explains them.

import { h } from "./shared/dom.js";
import { edit } from "./core/server.js";
import { open, set, store } from "./core/store.js";
import { dialog } from "./core/widgets.js";
import { chooseClass, toggleLayer } from "./panels/classes.js";
import { openFinder } from "./panels/finder.js";
import { BRUSH_WIDTHS, nextToPaint } from "./panels/toolbar.js";
import { deleteZone } from "./panels/zones.js";

const TOOLS = { b: "brush", e: "eraser", p: "polygon", h: "pan" };
const LAYERS = { s: "strokes", t: "prediction", d: "doubt" };

// [the keys, how they are shown, what they do, action(key, stage)]
const SHORTCUTS = [
  [[..."123456789"], "1 … 9", "Choose a class", (key) => chooseClass(key - 1)],
  [Object.keys(TOOLS), "B E P H", "Brush, eraser, polygon, move the view", (key) => set({ tool: TOOLS[key] })],
  [["[", "]"], "[ ]", "Smaller, larger brush", (key) => resizeBrush(key === "[" ? 0.8 : 1.25)],
  [["v"], "V", "Hold for the bare picture", () => set({ bare: true })],
  [Object.keys(LAYERS), "S T D", "Show strokes, prediction, doubt", (key) => toggleLayer(LAYERS[key])],
  [["arrowleft", "arrowright", "arrowup", "arrowdown"], "← →", "Previous, next frame", (key) => turnTo(/left|up/.test(key) ? -1 : 1)],
  [["n"], "N", "The next frame worth painting", () => nextToPaint() && open(nextToPaint())],
  [["m"], "M", "Find a moment", openFinder],
  [["ctrl+z"], "Ctrl+Z", "Undo", (_, stage) => (store.corners ? stage.tool.back() : edit("undo"))],
  [["ctrl+shift+z", "ctrl+y"], "Ctrl+Shift+Z", "Redo", () => edit("redo")],
  [["+", "=", "-", "f"], "+ − F", "Zoom in, out, whole picture", (key, stage) => stage.zoom({ "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[key])],
  [["enter"], "Enter", "Close the polygon", (_, stage) => stage.tool.finish()],
  [["backspace", "delete"], "Backspace", "Take back a corner, or delete the chosen zone", takeBack],
  [["escape"], "Esc", "Drop the polygon", (_, stage) => (store.corners ? stage.tool.clear() : set({ drawingZone: false, zone: null }))],
  [[], "Wheel", "Zoom; or pinch"],
  [[], "Space", "Hold and drag to move the view; or use two fingers"],
  [[], "Right-drag", "Erase"],
  [["?"], "?", "This list", showShortcuts],
];

export function listenForKeys(stage) {
  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("select, input:not([type=checkbox], [type=range])");
    const isSliding = event.target.matches("[type=range]") && event.key.startsWith("Arrow");
    if (isTyping || isSliding || document.querySelector("dialog") || store.step === "export" || !store.frame) return;
    // AltGr, which some keyboards need for the brackets, comes as Ctrl with Alt.
    const hasControl = (event.ctrlKey || event.metaKey) && !event.altKey;
    const key = `${hasControl ? `ctrl+${event.shiftKey ? "shift+" : ""}` : ""}${event.key.toLowerCase()}`;
    const shortcut = SHORTCUTS.find(([keys]) => keys.includes(key));
    if (!shortcut || (key === "enter" && !store.corners) || (event.altKey && key.length > 1)) return;
    event.preventDefault();
    shortcut[3](key, stage);
  });
  addEventListener("keyup", (event) => event.key.toLowerCase() === "v" && set({ bare: false }));
  addEventListener("blur", () => set({ bare: false }));
}

export function showShortcuts() {
  const row = ([, shown, meaning]) => [h("dt", shown.split(" ").map((key) => (key === "…" ? key : h("kbd", key)))), h("dd", meaning)];
  dialog("Keyboard shortcuts", () => h("dl.shortcuts", SHORTCUTS.map(row)));
}

function resizeBrush(factor) {
  set({ brush: Math.max(BRUSH_WIDTHS[0], Math.min(BRUSH_WIDTHS[1], store.brush * factor)) });
}

function turnTo(step) {
  const frames = [...store.server.frames, ...store.server.least_sure];
  const next = frames[frames.findIndex(({ id }) => id === store.frame) + step];
  if (next) open(next);
}

function takeBack(_, stage) {
  if (store.corners) stage.tool.back();
  else if (store.step === "zones" && store.zone !== null) deleteZone(store.zone);
}
