// Zones drawn over the picture, with names that stay inside it and clear of each other.

import { fill, h, svg } from "./shared/dom.js";

const COLOURS = ["#ffffff", "#ffe14d", "#6ef0ff", "#ff9de1", "#b5ff7a", "#ffb066"];
const GAP = 3; // pixels

export class ZoneOutlines {
  constructor() {
    this.node = h("div.zones");
    this.zones = [];
    new ResizeObserver(() => this.placeNames()).observe(this.node);
  }

  /** `zones` is [{ name, polygon }]. */
  show(zones) {
    const key = JSON.stringify(zones.map(({ name, polygon }) => [name, polygon]));
    if (key === this.key) return;
    Object.assign(this, { key, zones });
    const colour = (index) => COLOURS[index % COLOURS.length];
    fill(
      this.node,
      svg(
        "svg",
        { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true },
        zones.map(({ polygon }, index) => svg("polygon", { points: polygon.join(" "), stroke: colour(index) })),
      ),
      zones.map(({ name }, index) => h("span.zone-name", { style: { color: colour(index) } }, name)),
    );
    this.placeNames();
  }

  placeNames() {
    const { clientWidth, clientHeight } = this.node, taken = [];
    if (!clientWidth) return;
    this.node.querySelectorAll(".zone-name").forEach((name, index) => {
      const [x, y] = this.zones[index].polygon.reduce((top, corner) => (corner[1] + corner[0] < top[1] + top[0] ? corner : top));
      const wanted = { left: x * clientWidth + GAP, top: y * clientHeight + GAP };
      const box = nearestFree({ ...wanted, width: name.offsetWidth, height: name.offsetHeight }, taken, this.node);
      name.style.visibility = box ? "" : "hidden"; // with no room left, the list beside the picture still names it
      if (!box) return;
      taken.push(box);
      Object.assign(name.style, { left: `${box.left}px`, top: `${box.top}px` });
    });
  }
}

/** The best place is the wanted one, or else touches a box that is there. */
function nearestFree(box, taken, { clientWidth, clientHeight }) {
  const within = (value, most) => Math.max(0, Math.min(value, most));
  const lefts = [box.left, ...taken.flatMap((other) => [other.left + other.width + GAP, other.left - box.width - GAP])];
  const tops = [box.top, ...taken.flatMap((other) => [other.top + other.height + GAP, other.top - box.height - GAP])];
  const distance = ({ left, top }) => Math.hypot(left - box.left, top - box.top);
  return lefts
    .flatMap((left) => tops.map((top) => (
      { ...box, left: within(left, clientWidth - box.width - 1), top: within(top, clientHeight - box.height - 1) }
    )))
    .sort((a, b) => distance(a) - distance(b))
    .find((place) => !taken.some((other) => overlap(place, other)));
}

function overlap(a, b) {
  const across = a.left <= b.left + b.width && b.left <= a.left + a.width;
  return across && a.top <= b.top + b.height && b.top <= a.top + a.height;
}
