// The page's state: the server's as it last came, and this tab's own view of it.

export const ERASED = 255; // the mask value of no class

/** `server` is null until the first answer. */
export const store = {
  server: null,
  step: "paint", // or "zones", "export"
  frame: null, // the id of the frame or point on the stage
  caption: "",
  tool: "brush", // or "eraser", "polygon", "pan"
  value: null, // of the class in use
  brush: 18, // its width on the screen, in pixels
  layers: { strokes: true, prediction: true, doubt: true },
  bare: false, // while the key for the bare picture is held
  zone: null, // the name of the chosen zone
  drawingZone: false,
  corners: 0, // of the polygon that is being drawn
  by: "teacher", // or "model": whose labels the zones step shows
  unsaved: [], // strokes on their way to the disk: [{ frame, stroke }]
  saveError: null,
  offline: false,
  refusals: 0, // counts the edits that were refused
};

const watchers = [];

/** Change some keys, and run the watchers whose part has changed. */
export function set(changes) {
  Object.assign(store, changes);
  if (store.server) for (const run of [...watchers]) run();
}

/** Call `render` with `select(store)` now and whenever that differs as JSON. */
export function watch(select, render) {
  let last;
  const run = () => {
    const part = select(store), text = JSON.stringify(part) ?? "";
    if (text === last) return;
    last = text;
    render(part);
  };
  watchers.push(run);
  if (store.server) run();
}

/** The class that owns a mask value, if one does. */
export function classOf(value) {
  return store.server.setup.classes.find((each) => each.values.includes(value));
}

/** Put a frame or point, { id, caption }, on the stage. */
export function open({ id, caption }) {
  set({ frame: id, caption });
}

/** The project's entry for the frame on the stage; undefined for a point that has not been painted. */
export function currentFrame() {
  return store.server.frames.find((frame) => frame.id === store.frame);
}

/** The classes that have strokes somewhere. */
export function paintedClasses() {
  const used = new Set(store.server.frames.flatMap((frame) => frame.values));
  return store.server.setup.classes.filter((each) => each.values.some((value) => used.has(value)));
}

/** `stem`, or the first of "stem 2", "stem 3"… that none of `named` has. */
export function freeName(stem, named) {
  let name = stem;
  for (let number = 2; named.some((each) => each.name === name); number++) name = `${stem} ${number}`;
  return name;
}
