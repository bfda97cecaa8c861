// Shares, rules and causes, as both the grid and a camera's view word them.

import { h, shareBar, swatch } from "./shared/dom.js";
import { marginInPoints, percent } from "./shared/words.js";

const LEAST_SHARE = 0.0005;

export function cssColour(rgb) {
  return `rgb(${rgb.join(" ")})`;
}

/**
 * A bar and a legend of the `most` largest shares in a still's `whole`, or in one of its `zones`.
 * Both keep the model's order of classes, so that a colour stays on its side from bar to bar.
 */
export function shares(area, still, most = Infinity) {
  const parts = area.classes
    .map((share, id) => ({ share, name: still.classes[id], colour: cssColour(still.colours[id]) }))
    .filter(({ share }) => share > 0);
  const all = [...parts, { share: area.unknown, name: "unknown", colour: "var(--line)" }];
  const largest = all.toSorted((a, b) => b.share - a.share).slice(0, most);
  const listed = all.filter((part) => part.share >= LEAST_SHARE && largest.includes(part));
  const item = ({ share, name, colour }) => h("li", swatch(colour), h("span", name), " ", h("b", percent(share)));
  return [shareBar(parts), h("ul.legend", listed.map(item))];
}

export function marginOf({ margin }) {
  const points = marginInPoints(margin);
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
