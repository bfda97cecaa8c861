// Finding any moment of the footage: one slider through the files, another through a video.

import { fill, h } from "../shared/dom.js";
import { edit, getJson, oneAtATime, request } from "../core/server.js";
import { set, store } from "../core/store.js";
import { dialog } from "../core/widgets.js";

const STEPS = [-10, -1, -0.1, 0.1, 1, 10]; // seconds
const place = { index: 0, seconds: 0 }; // where it was left

export function openFinder() {
  const { files } = store.server.footage;
  if (!files) return;
  place.index = Math.min(place.index, files - 1);
  let file = null;
  const image = h("img.preview", { alt: "The chosen moment" }), name = h("span.caption"), problem = h("p.notice.bad", { hidden: true });
  const clock = h("output");
  const slider = (label, key, attributes) => h("input", { type: "range", "aria-label": label, min: 0, value: 0, ...attributes, oninput: ({ target }) => go({ [key]: Number(target.value) }) });
  const fileSlider = slider("File", "index", { max: files - 1, autofocus: files > 1 }), timeSlider = slider("Time", "seconds", { step: 0.1, autofocus: files === 1 });
  const step = (seconds) => h("button", { onclick: () => go({ seconds: place.seconds + seconds }) }, `${seconds > 0 ? "+" : "−"}${Math.abs(seconds)} s`);
  const time = h("div.stack", timeSlider, h("div.row", clock, h("span.push"), STEPS.map(step)));
  const search = h("input", { type: "search", "aria-label": "Find a file by name", placeholder: "Part of a file's name", oninput: oneAtATime(async () => {
    const { index } = await getJson(`files?name=${encodeURIComponent(search.value)}`);
    search.setAttribute("aria-invalid", index === null);
    if (index !== null) go({ index });
  }) });

  const load = oneAtATime(async () => {
    try {
      const { index } = place;
      if (file?.index !== index) file = { index, ...await getJson(`files/${index}`) };
      place.seconds = Math.max(0, Math.min(place.seconds, file.seconds ?? 0));
      time.hidden = file.seconds === null;
      Object.assign(timeSlider, { max: file.seconds ?? 0, value: place.seconds });
      fill(name, files > 1 ? `${file.name} (${(index + 1).toLocaleString("en")} of ${files.toLocaleString("en")})` : file.name);
      fill(clock, `${Math.floor(place.seconds / 3600)}:${new Date(Math.round(1000 * place.seconds)).toISOString().slice(14, 21)}`);
      const blob = await (await request(`files/${index}/picture?seconds=${place.seconds}`)).blob();
      URL.revokeObjectURL(image.src);
      image.src = URL.createObjectURL(blob);
      problem.hidden = true;
    } catch (error) {
      fill(problem, error.message).hidden = false;
    }
  });
  function go(changes) {
    Object.assign(place, changes);
    fileSlider.value = place.index;
    load();
  }

  go({});
  dialog("Find a moment", (close) => {
    const keep = async () => {
      if (!await edit(`files/${place.index}/keep?seconds=${place.seconds}`)) return;
      set({ step: "paint" });
      close();
    };
    return [image, problem, files > 1 && fileSlider, time, h("div.row", files > 1 && search, name, h("button.primary.push", { onclick: keep }, "Paint this frame"))];
  }, "wide");
}
