// Each camera's still: one frame's picture, labels and numbers, which are only ever replaced together.

import { ask, canAfford } from "./requests.js";

const MOST_AT_ONCE = 24;

export class Stills {
  constructor(feed, onChange) {
    Object.assign(this, { feed, onChange, kept: new Map(), isBusy: false });
  }

  /** The camera's still, unless it is from before the daemon last started. */
  get(name) {
    const still = this.kept.get(name);
    return still?.run === this.feed.state.run ? still : null;
  }

  /** Fetch new stills of these cameras, those that lag most first, as far as the page can afford. */
  async refresh(names, { large }) {
    if (this.isBusy || !this.feed.state || !canAfford()) return;
    const lag = (name) => {
      const still = this.get(name), latest = this.feed.camera(name)?.time ?? null;
      if (latest === null) return 0;
      return !still || (large && !still.large) ? Number.MAX_VALUE : latest - still.time;
    };
    const wanted = names.filter((name) => lag(name) > 0).sort((a, b) => lag(b) - lag(a)).slice(0, MOST_AT_ONCE);
    if (!wanted.length) return;
    this.isBusy = true;
    const query = [...wanted.map((name) => ["camera", name]), ...(large ? [["large", ""]] : [])];
    // If this fails, so will the feed, which says why.
    const { stills, run } = await ask("stills.json", query).catch(() => ({ stills: [] }));
    for (const { value } of await Promise.allSettled(stills.map(decode))) {
      if (value) this.kept.set(value.camera, { ...value, run, large });
    }
    for (const name of this.kept.keys()) if (!this.feed.camera(name)) this.kept.delete(name);
    this.isBusy = false;
    this.onChange();
  }
}

async function decode(still) {
  const picture = await load(still.picture), { naturalWidth: width, naturalHeight: height } = picture;
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.imageSmoothingEnabled = false; // class ids must not be blended
  context.drawImage(await load(still.labels), 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height), labels = new Uint8Array(width * height);
  for (let pixel = 0; pixel < labels.length; pixel++) labels[pixel] = data[4 * pixel];
  return { ...still, picture, labels, width, height };
}

async function load(source) {
  const image = Object.assign(new Image(), { src: source });
  await image.decode();
  return image;
}
