// The canvas in the middle: the frame, its layers, and whichever tool is in use.

import { fill, h, swatch } from "../shared/dom.js";
import { percent } from "../shared/words.js";
import { store, watch } from "../core/store.js";
import { hatching } from "./drawing.js";
import { listenForGestures } from "./gestures.js";
import { Layers } from "./layers.js";
import { Brush, drawStroke, fillingPolygon } from "./painting.js";
import { Viewport } from "./viewport.js";
import { newZonePolygon, ZoneEditor } from "./zone_editor.js";

export class Stage {
  constructor() {
    const redraw = () => this.redraw();
    this.viewport = new Viewport();
    // Three canvases, so that a moving pointer repaints only the cheapest.
    [this.scene, this.strokes, this.marks] = ["scene", "strokes", "marks"].map((name) => h(`canvas.${name}`).getContext("2d"));
    this.readout = h("div.readout", { hidden: true });
    this.message = h("div.empty");
    const canvases = [this.scene, this.strokes, this.marks].map((context) => context.canvas);
    this.node = h("div.stage", { role: "img", "aria-label": "The frame, with its strokes and prediction" }, canvases, this.readout, this.message);
    this.brush = new Brush(this.viewport);
    this.polygon = fillingPolygon(this.viewport);
    this.newZone = newZonePolygon(this.viewport);
    this.zones = new ZoneEditor(this.viewport, redraw);
    this.drawn = {};
    this.pointer = null;
    this.layers = new Layers(redraw);
    listenForGestures(this.node, this.viewport, () => this.tool, (point) => {
      this.pointer = point;
      redraw();
    });
    new ResizeObserver(redraw).observe(this.node);
    watch(({ step, tool, drawingZone }) => [step, tool, drawingZone], () => {
      this.polygon.clear();
      this.newZone.clear();
      this.node.dataset.tool = store.step === "paint" ? store.tool : store.drawingZone ? "polygon" : "zones";
    });
    watch((all) => [all.step, all.layers, all.bare, all.zone, all.drawingZone, all.corners, all.brush, all.value, all.tool, all.unsaved.length, all.server.setup_tag], redraw);
  }

  /** Null while panning, or while there is no picture to work on. */
  get tool() {
    if (this.layers.isStale || !this.layers.picture) return null;
    if (store.step === "zones") return store.drawingZone ? this.newZone : this.zones;
    return { brush: this.brush, eraser: this.brush, polygon: this.polygon }[store.tool] ?? null;
  }

  /** Zoom about the middle; with no factor, show the whole picture. */
  zoom(factor) {
    const middle = [this.viewport.width / 2, this.viewport.height / 2];
    if (factor) this.viewport.move(middle, middle, factor);
    else this.viewport.fit();
    this.redraw();
  }

  redraw() {
    this.request ??= requestAnimationFrame(() => {
      this.request = null;
      if (this.node.clientWidth) this.draw();
    });
  }

  draw() {
    const { viewport, layers } = this, { picture, prediction } = layers;
    Object.assign(viewport, { width: this.node.clientWidth, height: this.node.clientHeight });
    if (picture) viewport.aspect = picture.width / picture.height;
    const shows = (name) => store.layers[name] && !store.bare, isPainting = store.step === "paint";
    const tint = shows("prediction") && prediction?.tint, doubt = shows("doubt") && isPainting && prediction?.doubt;
    this.repaint("scene", [picture, tint, doubt], (context) => {
      if (doubt) {
        context.drawImage(doubt, ...viewport.box);
        Object.assign(context, { globalCompositeOperation: "source-in", fillStyle: hatching(context) });
        context.fillRect(...viewport.box);
      }
      context.globalCompositeOperation = "destination-over";
      for (const image of [tint, picture]) if (image) context.drawImage(image, ...viewport.box);
    });
    const waiting = [...layers.fading, ...store.unsaved].filter(({ frame }) => frame === store.frame).map(({ stroke }) => stroke);
    const fresh = this.brush.stroke, showsStrokes = isPainting && (shows("strokes") || Boolean(fresh));
    this.repaint("strokes", [showsStrokes, layers.strokes, waiting.length, fresh?.points.length], (context) => {
      if (!showsStrokes) return;
      context.beginPath();
      context.rect(...viewport.box);
      context.clip();
      if (layers.strokes) context.drawImage(layers.strokes, ...viewport.box);
      for (const stroke of fresh ? [...waiting, fresh] : waiting) drawStroke(context, viewport, stroke);
    });
    this.repaint("marks", [{}], (context) => {
      if (!isPainting && !store.bare) this.zones.drawZones(context);
      this.tool?.draw?.(context, this.pointer);
    });
    this.describe();
  }

  /** Clear a canvas and call `paint`, unless the view and all of `inputs` are as they were last time. */
  repaint(name, inputs, paint) {
    const context = this[name], { width, height, box } = this.viewport;
    const key = [width, height, devicePixelRatio, ...box, ...inputs];
    if (this.drawn[name]?.every((part, index) => part === key[index])) return;
    this.drawn[name] = key;
    Object.assign(context.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(context, { lineCap: "round", lineJoin: "round" });
    context.scale(devicePixelRatio, devicePixelRatio);
    paint(context);
  }

  describe() {
    const { prediction, error, isStale } = this.layers;
    const found = this.pointer && !store.bare && prediction?.at(this.viewport.toPicture(this.pointer));
    this.readout.hidden = !found?.owner;
    if (found?.owner) fill(this.readout, swatch(found.owner.colour), `${found.owner.name} · ${percent(found.chance)} sure`);
    fill(this.message, error && h("p.notice.bad", `This frame cannot be shown: ${error}.`));
    this.node.setAttribute("aria-busy", Boolean(isStale && !error));
    this.node.dataset.generation = prediction?.generation ?? 0;
  }
}
