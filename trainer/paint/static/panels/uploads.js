// Footage from the browser: chosen or dropped files, and the screen that asks for some.

import { fill, h } from "../shared/dom.js";
import { counted } from "../shared/words.js";
import { edit, request } from "../core/server.js";
import { watch } from "../core/store.js";
import { icon, toast } from "../core/widgets.js";
import { openFinder } from "./finder.js";

/** Shows how far the copying is. */
export const uploadStatus = h("small.row", { hidden: true });

export function chooseFiles() {
  h("input", { type: "file", multiple: true, onchange: ({ target }) => upload([...target.files]) }).click();
}

export function takeDrops() {
  const hover = (isOver) => (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", isOver);
  };
  addEventListener("dragover", hover(true));
  addEventListener("dragleave", hover(false));
  addEventListener("drop", hover(false));
  addEventListener("drop", async ({ dataTransfer }) => {
    const found = [...dataTransfer.items].map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? filesIn(entry) : item.getAsFile();
    });
    upload((await Promise.all(found)).flat().filter(Boolean));
  });
}

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader(), files = [];
  for (;;) { // a folder's entries come a hundred at a time
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    for (const each of entries) files.push(...await filesIn(each));
  }
}

async function upload(files) {
  const faults = [];
  for (const [index, file] of files.entries()) {
    fill(uploadStatus, h("i.spinner"), `Copying ${index + 1} of ${files.length}`).hidden = false;
    await request(`footage/drop?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file }).catch((error) => faults.push(error.message));
  }
  uploadStatus.hidden = true;
  if (faults.length < files.length) await edit("footage/survey");
  if (faults.length) toast(`${counted(faults.length, "file")} left out: ${faults[0]}.`, "bad");
  else if (files.length) toast(`Added ${counted(files.length, "file")} to the footage.`);
}

/** What stands in for the stage while the project has no frame. */
export function welcome() {
  const node = h("main.empty.welcome");
  watch(({ server }) => [server.footage.reading, server.footage.camera, server.footage.files > 0], ([reading, camera, hasFiles]) => {
    if (reading || (camera && !hasFiles)) return fill(node, h("i.spinner"), h("h2", reading ? "Reading the footage…" : "Waiting for the camera's first frame…"));
    return fill(node, h(
      "div.dropzone.empty",
      icon("upload"),
      h("h2", "Drop your camera's footage here"),
      h("p.faint", "Videos, pictures or folders. The more kinds of light and weather, the better."),
      h("div.row", h("button.primary", { onclick: chooseFiles }, "Choose files"), hasFiles && h("button", { onclick: openFinder }, "Find a moment")),
    ), h("small", "Dropped files are copied into the project. For large footage or a live camera, name it when you start:"),
    h("pre", "trainer paint PROJECT recordings/\ntrainer paint PROJECT rtsp://camera.example/stream"));
  });
  return node;
}
