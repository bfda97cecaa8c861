// Where the picture lies on the stage. Picture coordinates run from 0 to 1, screen ones are CSS pixels.

const MOST_ZOOM = 24;
const MARGIN = 10;

export class Viewport {
  constructor() {
    Object.assign(this, { width: 1, height: 1, aspect: 1 });
    this.fit();
  }

  fit() {
    this.zoom = 1;
    this.centre = [0.5, 0.5];
  }

  /** The picture's [left, top, width, height] on the screen. */
  get box() {
    const width = this.zoom * Math.max(1, Math.min(this.width - 2 * MARGIN, (this.height - 2 * MARGIN) * this.aspect));
    const height = width / this.aspect;
    return [this.width / 2 - this.centre[0] * width, this.height / 2 - this.centre[1] * height, width, height];
  }

  toScreen([x, y]) {
    const [left, top, width, height] = this.box;
    return [left + x * width, top + y * height];
  }

  toPicture([x, y]) {
    const [left, top, width, height] = this.box;
    return [(x - left) / width, (y - top) / height];
  }

  /** Zoom by a factor, and bring what was at the screen point `from` to `to`. */
  move(from, to, factor = 1) {
    const held = this.toPicture(from);
    this.zoom = Math.max(1, Math.min(MOST_ZOOM, this.zoom * factor));
    const now = this.toPicture(to);
    const reach = Math.min(0.5, (this.zoom - 1) / 2); // so that zooming out ends with the picture in the middle
    this.centre = this.centre.map((at, axis) => Math.max(0.5 - reach, Math.min(0.5 + reach, at + held[axis] - now[axis])));
  }
}

export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1]);
}
