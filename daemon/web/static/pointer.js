// Naming the class under the mouse, a finger or the arrow keys, since tinted colours do not match the legend.

import { cssColour } from "./readings.js";
import { refill } from "./redraw.js";
import { h, swatch } from "./shared/dom.js";

const STEP = 0.02; // of the picture, for each press
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Pointer {
  constructor() {
    Object.assign(this, { place: null, still: null });
    this.tip = h("span.tip", { role: "status" });
    this.mark = h("div.mark", this.tip);
    const follow = (event) => {
      const { left, top, width, height } = this.node.getBoundingClientRect();
      this.point([(event.clientX - left) / width, (event.clientY - top) / height]);
    };
    this.node = h("div.pointer", {
      tabindex: 0,
      role: "application",
      "aria-label": "The picture. Arrow keys name the class at each place.",
      onpointermove: follow,
      onpointerdown: follow,
      onpointerleave: (event) => event.pointerType === "mouse" && this.point(null),
      onblur: () => this.point(null),
      onkeydown: (event) => {
        const arrow = ARROWS[event.key];
        if (!arrow) return;
        event.preventDefault();
        this.point((this.place ?? [0.5, 0.5]).map((value, axis) => value + STEP * arrow[axis]));
      },
    }, this.mark);
  }

  /** `still` is null while there are no current labels. */
  show(still) {
    this.still = still;
    this.point(this.place);
  }

  point(place) {
    this.place = place?.map((value) => Math.max(0, Math.min(0.9999, value))) ?? null;
    this.mark.hidden = !(this.place && this.still);
    if (this.mark.hidden) return;
    const [x, y] = this.place, { labels, width, height, classes, colours } = this.still;
    const id = labels[Math.floor(y * height) * width + Math.floor(x * width)];
    refill(this.tip, id in classes ? [swatch(cssColour(colours[id])), ` ${classes[id]}`] : "unknown");
    Object.assign(this.mark.style, { left: `${100 * x}%`, top: `${100 * y}%` });
    this.tip.classList.toggle("left", x > 0.5);
    this.tip.classList.toggle("below", y < 0.25);
  }
}
