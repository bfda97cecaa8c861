// Puts the page together. core/ has the state and the requests, stage/ the canvas, panels/ all around it.

import { fill, h } from "./shared/dom.js";
import { follow, resumeUnsaved } from "./core/server.js";
import { classOf, open, set, store, watch } from "./core/store.js";
import { classesPanel } from "./panels/classes.js";
import { exportPanel } from "./panels/export.js";
import { filmstrip } from "./panels/filmstrip.js";
import { header } from "./panels/header.js";
import { timelinePanel } from "./panels/timeline.js";
import { hint, toolbar } from "./panels/toolbar.js";
import { takeDrops, welcome } from "./panels/uploads.js";
import { zonesPanel } from "./panels/zones.js";
import { listenForKeys } from "./shortcuts.js";
import { Stage } from "./stage/stage.js";

/** What is chosen must exist, whatever another tab or an undo has done. */
function keepChoicesValid() {
  let listed = [];
  watch(({ server }) => server.frames.map(({ id }) => id), (ids) => {
    const { frames } = store.server, place = listed.indexOf(store.frame);
    listed = ids;
    if (store.frame !== null && (place < 0 || ids.includes(store.frame))) return;
    open(frames[Math.max(0, Math.min(place, frames.length - 1))] ?? { id: null, caption: "" });
  });
  watch(({ server }) => server.setup, ({ classes, zones }) => set({
    value: (classOf(store.value) ?? classes[0])?.values[0] ?? null,
    zone: zones.some(({ name }) => name === store.zone) ? store.zone : null,
  }));
}

/** The step and the frame are in the address, so that a reload comes back to them. */
function keepPlaceInAddress() {
  const place = new URLSearchParams(location.hash.slice(1));
  const frame = store.server.frames.find(({ id }) => id === place.get("frame"));
  if (frame) open(frame);
  if (["zones", "export"].includes(place.get("step"))) set({ step: place.get("step") });
  watch((all) => ({ step: all.step, frame: all.frame ?? "" }), (now) => history.replaceState(null, "", `#${new URLSearchParams(now)}`));
}

function build() {
  keepPlaceInAddress();
  keepChoicesValid();
  const stage = new Stage(), classes = classesPanel(), zones = zonesPanel(), timeline = timelinePanel();
  const workspace = h("main.workspace", filmstrip(), h("div.centre", toolbar(stage), stage.node, hint(stage)), classes, zones, timeline);
  const start = welcome(), exporting = exportPanel();
  watch(({ step, frame }) => frame && step, (step) => {
    start.hidden = step !== null;
    workspace.hidden = step !== "paint" && step !== "zones";
    workspace.dataset.step = step;
    classes.hidden = step !== "paint";
    zones.hidden = timeline.hidden = step !== "zones";
    exporting.hidden = step !== "export";
  });
  fill(document.body, header(), start, workspace, exporting);
  // Otherwise keys would go on typing into the class's name after a stroke.
  stage.node.addEventListener("pointerdown", () => document.activeElement.blur(), { capture: true });
  listenForKeys(stage);
  takeDrops();
  resumeUnsaved();
}

watch(() => true, build);
follow();
