// Shares, rules and causes, as both the grid and a camera's view word them.

import { h, shareBar, swatch } from "./shared/dom.js";
import { percent } from "./shared/words.js";

const LEAST_SHARE = 0.0005;

export function cssColour(rgb) {
  return `rgb(${rgb.join(" ")})`;
}

/** A bar and a legend of the `most` largest shares in a still's `whole`, or in one of its `zones`. */
export function shares(area, still, most = Infinity) {
  const largestFirst = (a, b) => b.share - a.share;
  const parts = area.classes
    .map((share, id) => ({ share, name: still.classes[id], colour: cssColour(still.colours[id]) }))
    .filter(({ share }) => share > 0)
    .sort(largestFirst);
  const listed = [...parts, { share: area.unknown, name: "unknown", colour: "var(--line)" }]
    .filter(({ share }) => share >= LEAST_SHARE)
    .sort(largestFirst)
    .slice(0, most);
  const item = ({ share, name, colour }) => h("li", swatch(colour), h("span", name), " ", h("b", percent(share)));
  return [shareBar(parts), h("ul.legend", listed.map(item))];
}

export function marginOf({ margin }) {
  const points = Math.max(1, Math.round(100 * margin));
  const title = `Nine times in ten, each share is within ${points} percentage points of the truth.`;
  return h("small.margin", { title }, `± ${points}`);
}

/** A rule's state, which is known only while its camera is live. */
export function ruleState(rule, condition) {
  return condition.isLive ? rule.state : "unknown";
}

export function statusBadge({ label, tone }) {
  return h("span.badge.status", { class: tone }, label);
}
