// A still's picture, tinted with its labels, and its age.

import { refill } from "./redraw.js";
import { h } from "./shared/dom.js";
import { duration } from "./shared/words.js";

const TINT = 0.45;
const BLACK = 10, LIT = 56; // levels between which the tint fades in, so that a black frame looks black

export class Picture {
  constructor() {
    this.canvas = h("canvas", { role: "img" });
    this.age = h("span.age");
    this.blank = h("span.blank");
    this.node = h("div.picture", this.canvas, this.blank, this.age);
  }

  /** `still` may be null. One that is not current is greyed, and never tinted. */
  show(still, { isCurrent, isTinted, age, hasFrame }) {
    this.canvas.hidden = this.age.hidden = !still;
    this.node.classList.toggle("old", !isCurrent);
    refill(this.blank, still ? null : hasFrame ? "Waiting for a picture…" : "No picture");
    if (!still) return;
    refill(this.age, `${duration(age)} ago`);
    const tinted = isCurrent && isTinted;
    if (still === this.still && tinted === this.tinted) return;
    Object.assign(this, { still, tinted });
    Object.assign(this.canvas, { width: still.width, height: still.height });
    this.canvas.setAttribute("aria-label", tinted ? "The frame, tinted with its labels" : "The frame");
    const context = this.canvas.getContext("2d", { willReadFrequently: true });
    context.drawImage(still.picture, 0, 0);
    if (tinted) context.putImageData(tint(context.getImageData(0, 0, still.width, still.height), still), 0, 0);
  }
}

function tint(image, { labels, colours }) {
  const { data } = image;
  for (let pixel = 0, at = 0; pixel < labels.length; pixel++, at += 4) {
    const colour = colours[labels[pixel]];
    if (!colour) continue;
    const light = Math.max(data[at], data[at + 1], data[at + 2]);
    const strength = TINT * Math.max(0, Math.min(1, (light - BLACK) / (LIT - BLACK)));
    for (let channel = 0; channel < 3; channel++) data[at + channel] += strength * (colour[channel] - data[at + channel]);
  }
  return image;
}
