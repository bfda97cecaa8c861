// The export step: choose a preset, follow the training, read the verdict, and get the commands.

import { fill, h } from "../shared/dom.js";
import { counted, duration, marginInPoints, percent } from "../shared/words.js";
import { edit, editSetup } from "../core/server.js";
import { paintedClasses, set, store, watch } from "../core/store.js";
import { nameField, refill, toast } from "../core/widgets.js";

const PRESETS = {
  best: "The most accurate from a few frames. The camera's host needs the pretrained extra.",
  default: "A small model with no neural network. It needs more painted frames.",
  fast: "As default, for a small processor.",
  pretrained: "A small network on every frame, with stumps.",
  "pretrained-fast": "The quickest for each frame.",
  paper: "TextonBoost, as published.",
  regions: "A forest over consistent regions.",
};
const MAIN_PRESETS = 2;
const VERDICTS = { ready: ["good", "Ready"], not_ready: ["warn", "Not ready"], unmeasured: ["warn", "Not measured"] };
// Export's advice names flags of the command line. These have controls here.
const ADVICE = {
  best: "Train with the preset best, which needs fewer frames and copes with new light.",
  footage: "Add footage from all hours, and let the model learn from it too.",
  background: "Paint more of the background, on all that it is made of.",
};

const order = { preset: "best", with_footage: true };

export function exportPanel() {
  const form = h("section.panel.stack"), outcome = h("div.stack"), running = h("section.panel.stack");
  const progress = h("div.stack", { role: "status" });
  const isBusy = (job) => job.phase === "training" || job.phase === "installing";

  watch(({ server, refusals }) => ({
    frames: server.frames.filter(({ strokes }) => strokes !== null).length,
    classes: paintedClasses().length,
    busy: isBusy(server.export.job),
    hasFootage: server.footage.files > 0,
    camera: server.setup.camera,
    refusals,
  }), (facts) => refill(form, orderForm(facts)));

  const showProgress = () => {
    const { phase, stage, done, total, started } = store.server.export.job;
    if (phase === "installing") fill(progress, h("p", "Writing and checking the files…"), h("progress"));
    if (phase !== "training") return;
    fill(
      progress,
      h("div.row", h("span", total > 1 ? `${stage}: ${done.toLocaleString("en")} of ${total.toLocaleString("en")}` : `${stage}…`), h("small.push", duration(Math.max(0, Date.now() / 1000 - started)))),
      h("progress", total > 1 ? { max: total, value: done } : {}),
    );
  };
  watch(({ server }) => server.export.job, showProgress);
  setInterval(showProgress, 1000);
  watch(({ server: { export: { job, installed } } }) => (isBusy(job) ? job.phase : [job, Boolean(installed)]), () => {
    const { job, installed } = store.server.export;
    fill(outcome, isBusy(job) ? trainingCard(job, progress) : resultCards(job, installed));
  });
  watch(({ server }) => [server.export.installed, server.export.config_behind, server.export.job.phase], ([installed, isBehind, phase]) => {
    running.hidden = !installed || !["idle", "installed", "failed"].includes(phase);
    if (installed) fill(running, runningCard(installed, isBehind));
  });
  return h("main.export", form, h("div.stack", outcome, running));
}

function orderForm({ frames, classes, busy, hasFootage, camera }) {
  const choice = (preset) => h(
    "label.preset",
    h("input", { type: "radio", name: "preset", "aria-label": preset, checked: preset === order.preset, disabled: busy, onchange: () => (order.preset = preset) }),
    h("span", h("strong", preset), " ", preset === "best" && h("span.badge.good", "recommended"), h("br"), h("small", PRESETS[preset] ?? "")),
  );
  const { presets } = store.server.export, rest = presets.slice(MAIN_PRESETS);
  return [
    h("h2", "Train a model"),
    h("p.faint", `From ${counted(frames, "painted frame")} and ${counted(classes, "class", "classes")}.`),
    presets.slice(0, MAIN_PRESETS).map(choice),
    h("details", { open: rest.includes(order.preset) }, h("summary", "Other presets"), h("div.stack", rest.map(choice))),
    hasFootage && h(
      "label.row",
      h("input", { type: "checkbox", checked: order.with_footage, disabled: busy, onchange: ({ target }) => (order.with_footage = target.checked) }),
      "Learn from the unpainted footage too",
    ),
    h("label.joined", h("span.faint", "Camera's name"), nameField("Camera's name", camera, (name) => editSetup((setup) => (setup.camera = name)))),
    classes < 2 && h("p.notice.warn", "Paint at least two classes first."),
    h("button.primary", { "aria-label": "Train and export", disabled: busy || classes < 2, onclick: () => edit("export/start", () => order) }, "Train and export"),
  ];
}

function trainingCard({ phase, preset }, progress) {
  return h(
    "section.panel.stack",
    h("h2", phase === "training" ? `Training ${preset}` : "Installing"),
    progress,
    phase === "training" && h("div.row", h("small", "This takes a few minutes. You can draw zones meanwhile."), h("button.push", { onclick: () => edit("export/cancel") }, "Cancel")),
  );
}

function resultCards(job, installed) {
  if (job.phase === "idle") {
    return !installed && h("section.panel.empty", h("h2", "No model yet"), h("p.faint", "Export trains one, tests it on painted frames that it has not seen, and writes it with a config for the daemon."));
  }
  return [
    job.error && h("p.notice.bad", { role: "alert" }, `The export failed: ${job.error}.`),
    job.verdict && verdictCard(job.verdict, job.margins),
    job.phase === "deciding" && decisionCard(job.comparison),
    job.refusal && h("div.notice.bad.stack", { role: "alert" }, "The files are written, but textond check refuses the config:", h("pre", job.refusal)),
  ];
}

function verdictCard({ status, headline, measurement, advice }, margins) {
  const [tone, word] = VERDICTS[status];
  const byCaption = (text) => store.server.frames.reduce((words, { id, caption }) => words.split(new RegExp(`images/${id}\\.\\w+`)).join(`“${caption}”`), text);
  return h(
    "section.panel.stack.verdict",
    h("div.row", h("h2", "Verdict"), h(`span.badge.${tone}`, word)),
    h(`p.notice.${tone}`, byCaption(headline)),
    margins.believed > 0 && marginTable(margins),
    measurement && h("small", byCaption(measurement), " This measures painted pixels only, so go by the margins."),
    h("ul.advice", Object.entries(advice).map(([kind, text]) => h("li", ADVICE[kind] ?? byCaption(text).replace("those that trainer suggest picks", "the least sure ones")))),
    advice.label && h("div", h("button", { onclick: () => set({ step: "paint" }) }, "Paint more")),
  );
}

function marginTable({ areas, believed, withheld }) {
  const row = ({ zone, usual, widest }) => h("tr", h("th", zone ?? "Whole frame"), [usual, widest].map((margin) => h("td", `± ${marginInPoints(margin)}`)));
  return [
    h("table.margins", h("tr", h("th", "The margin that you will see, in points"), h("th", "Usually"), h("th", "Widest")), areas.map(row)),
    h(
      "p",
      `Nine times in ten, a share is within its margin of the truth. These are the margins of ${counted(believed, "frame")} from your footage.`,
      withheld > 0 && ` The model called ${withheld} more unfamiliar.`,
    ),
  ];
}

function decisionCard(comparison) {
  const buttons = h(
    "div.row",
    h("button.primary", { onclick: () => edit("export/accept") }, comparison ? "Replace the old model" : "Try to install it again"),
    h("button", { onclick: () => edit("export/cancel") }, comparison ? "Keep the old one" : "Discard it"),
  );
  if (!comparison?.models) return h("section.panel.stack", comparison && h("p.notice.warn", `The old model cannot be compared: ${comparison.error}`), buttons);
  const { models, painted, unpainted, lost_classes: lost, differences } = comparison;
  // `sign` is 1 where more is better. A figure that either model lacks is not judged.
  const row = (label, read, format, sign) => {
    const values = models.map(read), isJudged = sign && !values.includes(null) && format(values[0]) !== format(values[1]);
    const cell = (value, side) => h(isJudged && sign * (value - values[1 - side]) > 0 ? "td.better" : "td", value === null ? "–" : format(value));
    return values.some((value) => value !== null) && h("tr", h("th", label), values.map(cell));
  };
  const points = (value) => `${value.toFixed(1)} points`;
  return h(
    "section.panel.stack",
    h("h2", "Replace the old model?"),
    h("table", h("tr", h("td"), h("th", "Old"), h("th", "New")), [
      row("Preset", (model) => model.preset ?? null, String),
      row("Verdict", (model) => VERDICTS[model.verdict.status][1], String),
      row("Share error, each on its own held-out frames", (model) => model.verdict.share_error, points),
      row(`Strokes matched, on ${counted(painted, "frame")} that the new one learnt from`, (model) => model.strokes, (share) => `${(100 * share).toFixed(1)}%`, 1),
      row(`Withheld as doubtful, of ${counted(unpainted, "unpainted frame")}`, (model) => model.withheld, percent, -1),
      row("Mean margin on those", (model) => model.margin, (share) => points(100 * share), -1),
    ]),
    lost.length > 0 && h("p.notice.warn", `The new model lacks these classes of the old one: ${lost.join(", ")}.`),
    buttons,
    h("h3", "Where they differ most"),
    differences.map(({ caption, share, pictures }) => h(
      "figure.pair",
      pictures.map((jpeg, side) => h("div", h("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: "" }), h("span.badge", side ? "New" : "Old"))),
      h("figcaption.faint", `${caption}: ${percent(share)} of the pixels differ`),
    )),
  );
}

function runningCard({ model, config, serve, send, is_recorded: isRecorded }, isBehind) {
  const { phase, refusal, kept } = store.server.export.job;
  const command = (title, text) => h(
    "div.stack.command",
    h("small", title),
    h("div.joined", h("pre", text), h("button", { onclick: () => navigator.clipboard.writeText(text).then(() => toast("Copied.")) }, "Copy")),
  );
  return [
    h("div.row", h("h2", "Run the camera"), phase === "installed" && !refusal && !isBehind && h("span.badge.good", "textond check passed")),
    isBehind && h("div.notice.warn.row", "The zones or rules have changed since the config was written.", h("button.push", { onclick: () => edit("export/config") }, "Update the config")),
    h("dl", [["Model", model], ["Config", config], ["Old model", kept]].map(([name, path]) => path && [h("dt.faint", name), h("dd", h("code", path))])),
    command("1. Start the daemon. It prints the address of its live page.", serve),
    command("2. In a second terminal, send it the camera's frames.", send),
    isRecorded && h(
      "p.notice",
      "This plays your footage once, and then the camera is silent. Add ", h("code", "--loop"), " to repeat it. ",
      "For the live camera, give its address in place of the footage, or ", h("code", "--follow"), " and the folder that it fills.",
    ),
    h("small", "If the daemon is already running, it takes up the new files when it gets SIGHUP."),
    h("small", "To improve the model later, set ", h("code", "keep_doubtful = 50"), " for the camera, and open the frames that the daemon keeps as footage here."),
  ];
}
