// The stage's pictures for the current frame. Strokes are solid, the prediction is a tint, and doubt is hatched.

import { oneAtATime, request } from "../core/server.js";
import { classOf, currentFrame, ERASED, store, watch } from "../core/store.js";

const TINT = 66, BORDER = 230; // opacities, out of 255
const DOUBT_FROM = 60, DOUBT_FULL = 90; // of the chance of being wrong, out of 255

export class Layers {
  /** `onChange()` hears when one has arrived. */
  constructor(onChange) {
    Object.assign(this, { picture: null, error: null, strokes: null, prediction: null, fading: [] });
    const load = (fetchLayer, select) => watch(select, oneAtATime(async () => {
      const { frame } = store;
      const arrived = frame && await fetchLayer(frame);
      if (arrived && frame === store.frame) Object.assign(this, arrived());
      onChange();
    }));
    watch(({ frame }) => frame, () => {
      Object.assign(this, { error: null, strokes: null, prediction: null, fading: [], isStale: true });
      onChange();
    });
    // A saved stroke is drawn by the page until the server's picture of it has come.
    let unsaved = [], saved = 0;
    watch((all) => all.unsaved, (now) => {
      const gone = unsaved.filter((each) => !now.includes(each));
      this.fading.push(...gone);
      saved += gone.length;
      unsaved = now;
    });
    const colours = () => store.server.setup.classes.map(({ colour, values }) => [colour, values]);
    load((frame) => this.fetchPicture(frame), ({ frame, offline }) => [frame, offline && this.isStale]);
    load((frame) => this.fetchStrokes(frame), (all) => [all.frame, currentFrame()?.strokes, saved, colours()]);
    load(fetchPrediction, ({ frame, server }) => [frame, source(), server.teacher.generation, colours()]);
  }

  async fetchPicture(frame) {
    try {
      const picture = await createImageBitmap(await (await request(`frames/${frame}/picture`)).blob());
      return () => ({ picture, error: null, isStale: false });
    } catch (error) {
      return () => ({ picture: null, error: error.message });
    }
  }

  async fetchStrokes(frame) {
    const included = [...this.fading];
    const response = await request(`frames/${frame}/strokes`);
    const strokes = response.status === 204 ? null : await createImageBitmap(await response.blob());
    return () => ({ strokes, fading: this.fading.filter((each) => !included.includes(each)) });
  }
}

/** Whose labels to show: "teacher" or "model". */
export function source() {
  return store.step === "zones" && store.server.export.installed ? store.by : "teacher";
}

async function fetchPrediction(frame) {
  const { generation } = store.server.teacher;
  const response = source() === "model" || generation ? await request(`frames/${frame}/prediction?by=${source()}`) : null;
  if (response?.status !== 200) return () => ({ prediction: null });
  const bytes = new Uint8Array(await response.arrayBuffer());
  const width = Number(response.headers.get("X-Width")), height = bytes.length / 2 / width;
  const values = bytes.subarray(0, width * height), doubts = bytes.subarray(width * height);
  const tint = new ImageData(width, height), doubt = new ImageData(width, height);
  const palette = Array.from({ length: ERASED + 1 }, (_, value) => channels(classOf(value)?.colour));
  for (let at = 0; at < values.length; at++) {
    const value = values[at], colour = palette[value], column = at % width;
    doubt.data[4 * at + 3] = (255 * (doubts[at] - DOUBT_FROM)) / (DOUBT_FULL - DOUBT_FROM);
    if (!colour) continue;
    const isBorder = (column > 0 && values[at - 1] !== value) || (column < width - 1 && values[at + 1] !== value)
      || (values[at - width] ?? value) !== value || (values[at + width] ?? value) !== value;
    tint.data[4 * at] = colour[0];
    tint.data[4 * at + 1] = colour[1];
    tint.data[4 * at + 2] = colour[2];
    tint.data[4 * at + 3] = isBorder ? BORDER : TINT;
  }
  const prediction = {
    generation,
    tint: await createImageBitmap(tint),
    doubt: await createImageBitmap(doubt),
    /** The class at a point of the picture, and the chance that it is right. */
    at([x, y]) {
      if (x < 0 || y < 0 || x >= 1 || y >= 1) return null;
      const index = Math.floor(y * height) * width + Math.floor(x * width);
      return { owner: classOf(values[index]), chance: 1 - doubts[index] / 255 };
    },
  };
  return () => ({ prediction });
}

function channels(colour) {
  return colour && [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
}
