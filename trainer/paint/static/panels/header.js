// The top of the page: the three steps, whether everything is saved, and any problem.

import { fill, h } from "../shared/dom.js";
import { counted } from "../shared/words.js";
import { set, watch } from "../core/store.js";
import { iconButton, refill } from "../core/widgets.js";
import { showShortcuts } from "../shortcuts.js";
import { uploadStatus } from "./uploads.js";

const STEPS = [["paint", "Paint"], ["zones", "Zones and rules"], ["export", "Export"]];
const WORKING = { starting: "Loading the teacher", learning: "Learning" };

export function header() {
  const steps = h("nav.row.steps", { "aria-label": "Steps" }), name = h("span.faint.caption");
  const working = h("small.row"), saved = h("span.badge", { role: "status" }), problems = h("div.problems", { role: "alert" });

  watch(({ server }) => server.folder, (folder) => {
    Object.assign(name, { textContent: folder.split("/").at(-1), title: folder });
    document.title = `${name.textContent} · textond paint`;
  });
  watch(({ step, frame }) => [step, frame !== null], ([step, hasFrame]) => refill(steps, STEPS.map(([key, label], index) => h(
    "button.quiet",
    { "aria-label": label, "aria-current": hasFrame && key === step, disabled: !hasFrame, onclick: () => set({ step: key }) },
    h("span.number", index + 1),
    label,
  ))));
  watch(({ server, offline }) => !offline && (WORKING[server.teacher.status] ?? (server.export.job.phase === "training" && "Training")), (text) => {
    fill(working, text && [h("i.spinner"), text]);
  });
  watch(({ unsaved, saveError, offline }) => {
    if (saveError) return ["bad", "Not saved"];
    return unsaved.length ? ["", "Saving"] : offline ? ["bad", "Offline"] : ["good", "Saved"];
  }, ([tone, text]) => Object.assign(saved, { className: `badge ${tone}`, textContent: text }));
  watch(({ server, unsaved, saveError, offline }) => [
    saveError && ["bad", `${counted(unsaved.length, "stroke")} not saved: ${saveError}. Keep this tab open; it keeps trying.`],
    offline && ["bad", "trainer paint does not answer. Start it again, and this page carries on."],
    ...server.problems.map((problem) => ["warn", problem]),
  ].filter(Boolean), (all) => fill(problems, all.map(([tone, text]) => h(`p.notice.${tone}`, text))));

  return [
    h("header.topbar", h("div.row.title", h("h1", "textond"), name), steps, h("div.row.status", uploadStatus, working, saved, iconButton("keys", "Keyboard shortcuts", showShortcuts, { key: "?" }))),
    problems,
  ];
}
