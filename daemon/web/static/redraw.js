// Leaving elements alone while nothing in them changes, so that focus and selected text survive.

import { fill, h } from "./shared/dom.js";

/** As `fill`, unless the new children are the same as those that are there. */
export function refill(parent, ...children) {
  const fresh = [...h("div", children).childNodes], old = parent.childNodes;
  if (fresh.length !== old.length || fresh.some((node, index) => !node.isEqualNode(old[index]))) fill(parent, fresh);
}
