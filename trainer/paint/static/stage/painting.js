// The tools that make strokes, and the polygon tool, which zones use too.

import { paint } from "../core/server.js";
import { classOf, ERASED, set, store } from "../core/store.js";
import { toast } from "../core/widgets.js";
import { handle, outline, trace } from "./drawing.js";
import { distance } from "./viewport.js";

const STEP = 2; // pixels between the points of a stroke
const CLOSING = 12; // pixels from the first corner, at which a click closes a polygon

const rounded = (point) => point.map((at) => Math.max(-10, Math.min(10, Number(at.toFixed(4)))));

/** The value to paint with, or null after saying why there is none. */
function valueInUse(erases) {
  if (erases || store.tool === "eraser") return ERASED;
  if (classOf(store.value)) return store.value;
  toast("Name a class first, such as snow or sky.", "warn");
  setTimeout(() => document.querySelector("#new-class").focus());
  return null;
}

/** Draw a stroke that is not on disk yet, onto the layer of those that are. */
export function drawStroke(context, viewport, { shape, points, value, width }) {
  const colour = classOf(value)?.colour ?? "#000";
  context.globalCompositeOperation = value === ERASED ? "destination-out" : "source-over";
  Object.assign(context, { strokeStyle: colour, fillStyle: colour, lineWidth: width * viewport.box[2] });
  trace(context, points.map((point) => viewport.toScreen(point)), shape === "polygon");
  context.globalAlpha = shape === "polygon" && value !== ERASED ? 0.4 : 1; // it is about to become dots
  if (shape === "polygon") context.fill("evenodd");
  else context.stroke();
}

/** The brush and the eraser. */
export class Brush {
  constructor(viewport) {
    Object.assign(this, { viewport, stroke: null });
  }

  down(point, { erases }) {
    const value = valueInUse(erases);
    if (value === null) return;
    const width = Math.min(2, store.brush / this.viewport.box[2]);
    this.stroke = { shape: "line", value, width, points: [rounded(this.viewport.toPicture(point))] };
    this.frame = store.frame;
  }

  drag(point) {
    const points = this.stroke?.points;
    if (points && distance(point, this.viewport.toScreen(points.at(-1))) >= STEP) {
      points.push(rounded(this.viewport.toPicture(point)));
    }
  }

  up() {
    if (this.stroke) paint(this.frame, this.stroke);
    this.cancel();
  }

  cancel() {
    this.stroke = null;
  }

  draw(context, pointer) {
    if (!pointer) return;
    context.beginPath();
    context.arc(...pointer, store.brush / 2, 0, 2 * Math.PI);
    outline(context, store.tool === "eraser" ? "#fff" : classOf(store.value)?.colour);
  }
}

/** Click by click. `onDone(corners)` gets the closed polygon, in picture coordinates. */
export class PolygonTool {
  constructor(viewport, onDone, colour = () => "#fff") {
    Object.assign(this, { viewport, onDone, colour, corners: [] });
  }

  up(point) {
    const onScreen = this.corners.map((corner) => this.viewport.toScreen(corner));
    if (onScreen.length > 2 && distance(point, onScreen[0]) < CLOSING) this.finish();
    else if (!onScreen.length || distance(point, onScreen.at(-1)) > 2 * STEP) {
      this.setCorners([...this.corners, rounded(this.viewport.toPicture(point))]);
    }
  }

  doubleClick() {
    if (this.corners.length > 2) this.finish();
    else this.clear();
  }

  finish() {
    const { corners } = this;
    if (corners.length < 3) return;
    this.clear();
    this.onDone(corners);
  }

  back() {
    this.setCorners(this.corners.slice(0, -1));
  }

  clear() {
    if (this.corners.length) this.setCorners([]);
  }

  setCorners(corners) {
    this.corners = corners;
    set({ corners: corners.length });
  }

  draw(context, pointer) {
    const points = this.corners.map((corner) => this.viewport.toScreen(corner));
    if (!points.length) return;
    trace(context, pointer ? [...points, pointer] : points);
    context.fillStyle = "#fff3";
    context.fill("evenodd");
    outline(context, this.colour());
    points.forEach((point, index) => handle(context, point, index ? 3 : 6, this.colour()));
  }
}

/** The polygon tool that fills with the class in use. */
export function fillingPolygon(viewport) {
  const fillIn = (points) => {
    const value = valueInUse(false);
    if (value !== null) paint(store.frame, { shape: "polygon", value, points });
  };
  return new PolygonTool(viewport, fillIn, () => classOf(store.value)?.colour);
}
