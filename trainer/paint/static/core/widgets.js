// The app's small parts: icons, buttons, fields, dialogs and passing messages.

import { fill, h, svg } from "../shared/dom.js";

const TOAST_MS = 6000;
const ICONS = {
  brush: "M20 4c-3 1-8 6-10 9l2 2c3-2 7-8 8-11zM9 14c-3 0-2 4-5 5 3 2 8 1 7-3",
  eraser: "M9 20h11M9 20l-5-5L15 4l6 6-10 10M8.5 10.5l6 6",
  polygon: "M5 9l8-5 7 7-3 9H7z",
  pan: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  undo: "M9 5l-5 5 5 5M4 10h11a5 5 0 010 10h-4",
  redo: "M15 5l5 5-5 5M20 10H9a5 5 0 000 10h4",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  eye: "M2 12c5-9 15-9 20 0-5 9-15 9-20 0zM9 12a3 3 0 106 0 3 3 0 10-6 0",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  search: "M4 10a6 6 0 1012 0 6 6 0 10-12 0M15 15l5 5",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  keys: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));
}

/** A button with no text. `key` is its shortcut, for the tooltip. */
export function iconButton(name, label, onclick, { key, ...attributes } = {}) {
  const title = key ? `${label} (${key})` : label;
  return h("button.quiet.square", { type: "button", "aria-label": label, title, onclick, ...attributes }, icon(name));
}

/** A menu of [value, text] pairs. Values may be of any type. */
export function menu(label, options, chosen, onChoose) {
  const value = String(options.findIndex(([own]) => own === chosen));
  const onchange = (event) => onChoose(options[event.target.value][0]);
  return h("select", { "aria-label": label, value, onchange }, options.map(([, text], index) => h("option", { value: index }, text)));
}

/** A text field for a name. An empty one goes back to what it was. */
export function nameField(label, name, onRename) {
  let before = name;
  const onfocus = ({ target }) => (before = target.value);
  const onchange = ({ target }) => (target.value.trim() ? onRename(target.value.trim()) : (target.value = before));
  const onkeydown = (event) => event.key === "Enter" && event.target.blur();
  return h("input.name", { "aria-label": label, value: name, maxlength: 60, onfocus, onchange, onkeydown });
}

/**
 * As `fill`, for forms. A child whose markup is the same stays, and only takes the new values, so that a click
 * or an open menu survives the saving of the field before it. Its handlers must not rely on those values.
 */
export function refill(parent, ...children) {
  const label = parent.contains(document.activeElement) && document.activeElement.getAttribute("aria-label");
  const fresh = [...fill(h("div"), children).childNodes], old = [...parent.childNodes];
  const fields = (node) => [node, ...node.querySelectorAll?.("*") ?? []].filter((each) => each.matches?.("input, select"));
  const isKept = old.map((node, index) => node.isEqualNode(fresh[index] ?? null));
  // First, or its change event would fire in the middle of the removal.
  if (old.some((node, index) => !isKept[index] && node.contains(document.activeElement))) document.activeElement.blur();
  old.forEach((node, index) => {
    if (!isKept[index]) {
      node.replaceWith(...fresh.slice(index, index + 1));
      return;
    }
    const sources = fields(fresh[index]);
    fields(node).forEach((field, place) => {
      const { value, checked } = sources[place];
      if (!field.matches("input:focus:not([type=checkbox])")) Object.assign(field, { value, checked });
    });
  });
  parent.append(...fresh.slice(old.length));
  if (label) parent.querySelector(`[aria-label="${CSS.escape(label)}"]`)?.focus({ preventScroll: true });
}

/** Open a modal dialog. `build(close)` gives its contents. */
export function dialog(title, build, kind = "narrow") {
  const close = () => node.close();
  const node = h(
    `dialog.panel.${kind}`,
    { "aria-label": title, onclose: () => node.remove() },
    h("div.stack", h("div.row", h("h2", title), h("span.push", iconButton("close", "Close", close))), build(close)),
  );
  document.body.append(node);
  node.showModal();
}

/** Show a message for a few seconds, over any dialog. `action` is [text, function], for a button. */
export function toast(message, tone = "good", action = null) {
  document.querySelector(".toast")?.remove();
  const act = () => {
    node.remove();
    action[1]();
  };
  const node = h(
    `div.toast.notice.row.${tone}`,
    { role: tone === "bad" ? "alert" : "status", popover: "manual" },
    message,
    action && h("button", { onclick: act }, action[0]),
  );
  document.body.append(node);
  node.showPopover();
  setTimeout(() => node.remove(), TOAST_MS);
}
