// Zones on the stage: click one to choose it, then drag it, its corners, or the middle of an edge for a new corner.

import { editSetup } from "../core/server.js";
import { freeName, set, store } from "../core/store.js";
import { handle, outline, tag, trace } from "./drawing.js";
import { PolygonTool } from "./painting.js";
import { distance } from "./viewport.js";

const REACH = 10, TOUCH_REACH = 22; // pixels
const DRAG_FROM = 3;
const CHOSEN = "#ffd84d";

const inFrame = (point) => point.map((at) => Number(Math.max(0, Math.min(1, at)).toFixed(4)));
const middles = (corners) => corners.map((a, index) => a.map((at, axis) => (at + corners[(index + 1) % corners.length][axis]) / 2));

/** The polygon tool that adds a zone, and puts the cursor in its name. */
export function newZonePolygon(viewport) {
  return new PolygonTool(viewport, async (corners) => {
    const name = freeName("zone", store.server.setup.zones);
    if (!await editSetup((setup) => setup.zones.push({ name, corners: corners.map(inFrame) }))) return;
    set({ zone: name, drawingZone: false });
    const field = document.querySelector(".zones [aria-current=true] input");
    field?.focus();
    field?.select();
  }, () => CHOSEN);
}

export class ZoneEditor {
  constructor(viewport, onChange) {
    Object.assign(this, { viewport, onChange, held: null, draft: null });
  }

  get chosen() {
    return store.server.setup.zones.find((zone) => zone.name === store.zone);
  }

  near(points, point, reach) {
    return points.findIndex((each) => distance(this.viewport.toScreen(each), point) < reach);
  }

  down(point, { erases, isTouch }) {
    if (erases) {
      this.doubleClick(point);
      return;
    }
    const reach = isTouch ? TOUCH_REACH : REACH, corners = this.chosen?.corners ?? [];
    const corner = this.near(corners, point, reach), edge = this.near(middles(corners), point, reach);
    const at = this.viewport.toPicture(point);
    if (corner >= 0) this.held = { point, corners, corner };
    else if (edge >= 0) this.held = { point, corners: corners.toSpliced(edge + 1, 0, at), corner: edge + 1 };
    else {
      const zone = store.server.setup.zones.findLast((each) => contains(each.corners, at));
      this.held = { point, corners: zone?.corners };
      set({ zone: zone?.name ?? null });
    }
  }

  drag(point) {
    const { held, viewport } = this;
    if (!held || (!this.draft && distance(point, held.point) < DRAG_FROM)) return;
    if (!held.corners) {
      viewport.move(held.point, point);
      held.point = point;
      return;
    }
    const from = viewport.toPicture(held.point), to = viewport.toPicture(point);
    if (held.corner === undefined) {
      const shift = [0, 1].map((axis) => {
        const all = held.corners.map((corner) => corner[axis]);
        return Math.max(-Math.min(...all), Math.min(1 - Math.max(...all), to[axis] - from[axis]));
      });
      this.draft = held.corners.map(([x, y]) => inFrame([x + shift[0], y + shift[1]]));
    } else this.draft = held.corners.with(held.corner, inFrame(to));
  }

  async up() {
    const { draft } = this;
    this.held = null;
    if (draft) await this.save(draft);
    if (this.draft === draft) this.draft = null;
    this.onChange();
  }

  cancel() {
    this.held = this.draft = null;
  }

  doubleClick(point) {
    const corners = this.chosen?.corners ?? [], corner = this.near(corners, point, TOUCH_REACH);
    if (corner >= 0 && corners.length > 3) this.save(corners.toSpliced(corner, 1));
  }

  save(corners) {
    const name = store.zone;
    return editSetup((setup) => Object.assign(setup.zones.find((zone) => zone.name === name) ?? {}, { corners }));
  }

  drawZones(context) {
    for (const zone of store.server.setup.zones) {
      const isChosen = zone.name === store.zone && !store.drawingZone;
      const points = ((isChosen && this.draft) || zone.corners).map((corner) => this.viewport.toScreen(corner));
      trace(context, points, true);
      outline(context, isChosen ? CHOSEN : "#fff", 2);
      tag(context, zone.name, [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length));
      if (!isChosen) continue;
      for (const point of middles(points)) handle(context, point, 2.5);
      for (const point of points) handle(context, point, 5.5, CHOSEN);
    }
  }
}

/** By the even-odd rule, as the daemon fills a zone. */
function contains(corners, [x, y]) {
  return corners.filter(([ax, ay], index) => {
    const [bx, by] = corners.at(index - 1);
    return (ay > y) !== (by > y) && x < ax + ((y - ay) * (bx - ax)) / (by - ay);
  }).length % 2 === 1;
}
