// One camera: its picture, rules and zones, then its past, then its speed.

import { conditionOf, isCurrent } from "./condition.js";
import { forgottenInWords } from "./grid.js";
import { History } from "./history.js";
import { Picture } from "./picture.js";
import { Pointer } from "./pointer.js";
import { marginOf, ruleState, shares, statusBadge } from "./readings.js";
import { refill } from "./redraw.js";
import { h } from "./shared/dom.js";
import { duration, percent, ruleInWords } from "./shared/words.js";
import { Speed } from "./speed.js";
import { ZoneOutlines } from "./zone-outlines.js";

const ABOUT_MARGINS = "± is the margin in percentage points, which holds nine times in ten.";

export class CameraView {
  constructor(name, feed, stills) {
    Object.assign(this, { name, feed, stills, history: new History(name, feed), speed: new Speed() });
    Object.assign(this, { picture: new Picture(), outlines: new ZoneOutlines(), pointer: new Pointer() });
    this.picture.node.append(this.outlines.node, this.pointer.node);
    this.heading = h("h2", { tabindex: -1 }, name);
    this.save = h("a.button.push", { download: "" }, "Save frame");
    Object.assign(this, { status: h("span"), cause: h("div"), caption: h("p.caption"), readings: h("div.stack.readings") });
    this.body = h(
      "div.stack",
      h("div.present", h("div.stack", this.picture.node, this.caption), this.readings),
      this.history.node,
      this.speed.node,
    );
    const back = h("a.button", { href: "#", "aria-keyshortcuts": "Escape" }, "← All cameras");
    const title = h("div.row", this.heading, this.status, this.picture.age); // in the picture, a zone's name could cover it
    this.node = h("article.camera.stack", h("div.row.heading", back, title, this.save), this.cause, this.body);
  }

  namesInView() {
    return [this.name];
  }

  focus() {
    this.heading.focus({ preventScroll: true });
  }

  draw({ isTinted }) {
    const { feed } = this, camera = feed.camera(this.name), still = camera && this.stills.get(this.name);
    this.body.hidden = this.status.hidden = this.picture.age.hidden = !camera;
    this.save.hidden = !still || !feed.isCurrent;
    if (!camera) {
      refill(this.cause, h("p.notice.warn", forgottenInWords(this.name, feed)));
      return;
    }
    const condition = conditionOf(camera, feed), current = isCurrent(still, camera, condition) ? still : null;
    refill(this.status, statusBadge(condition));
    refill(this.cause, condition.cause && h(
      "div.notice.stack",
      { class: condition.tone },
      h("p.cause", condition.cause),
      condition.command && [h("p", "To start it, run this on the daemon's host:"), h("pre", condition.command)],
    ));
    const age = still && feed.age(still.time);
    this.picture.show(still, { isCurrent: Boolean(current), isTinted, age, hasFrame: camera.time !== null });
    if (still) {
      this.picture.node.style.setProperty("--aspect", still.width / still.height);
      this.save.href = `frame?${new URLSearchParams({ camera: this.name, time: still.time.toFixed(3) })}`;
    }
    this.outlines.show(current?.zones ?? []);
    this.pointer.show(current);
    refill(this.readings, rulePanel(camera.rules, condition, current), sharePanel(current));
    if (!camera.counts) return; // the details come with the next answer
    refill(this.caption, caption(camera, current, age, condition));
    this.history.draw(camera);
    this.speed.draw(camera, feed.state);
  }
}

function rulePanel(rules, condition, still) {
  const values = new Map(still?.rule_values);
  const item = (rule) => {
    const state = ruleState(rule, condition), value = values.get(rule.name) ?? null;
    const reading = value !== null ? ` · now ${percent(value)}` : state === "unknown" ? "" : " · held through doubt";
    return h(
      "li",
      h("div.title", h("b", rule.name), " ", h("span.badge", { class: state }, state)),
      h("p.faint", ruleInWords(rule), still && reading),
      state === "unknown" && value !== null && h("small", `Unknown until readings have agreed for ${duration(rule.hold)}.`),
    );
  };
  return rules.length > 0 && h("section.panel.stack", h("h3", "Rules"), h("ul.rules.stack", rules.map(item)));
}

function sharePanel(still) {
  const area = (name, found) => h("div.area.stack", h("div.title", h("b", name), " ", marginOf(found)), shares(found, still));
  const absence = still ? "This frame cannot be believed, so its shares are withheld." : "There are no current shares.";
  const contents = still && !still.reason
    ? [still.zones.map((zone) => area(zone.name, zone)), area("Whole frame", still.whole), h("small", ABOUT_MARGINS)]
    : h("p.faint", absence);
  return h("section.panel.stack.shares", h("h3", "Shares"), contents);
}

function caption({ interval, model }, still, age, condition) {
  const rate = interval > 1.5 ? `a picture every ${duration(interval)}` : `${Math.round(1 / interval)} frames a second`;
  const checked = still?.teacher_age ? `checked by the teacher ${duration(age + still.teacher_age)} ago` : "checked by the teacher";
  return [
    still?.size.join("×"),
    condition.isLive && interval && rate.replace(/^1 frames/, "1 frame"),
    Number.isFinite(still?.teacher_age) && checked,
    `model ${model}`,
  ].filter(Boolean).join(" · ");
}
