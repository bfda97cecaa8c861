// One camera in the grid.

import { isCurrent } from "./condition.js";
import { Picture } from "./picture.js";
import { marginOf, ruleState, shares, statusBadge } from "./readings.js";
import { refill } from "./redraw.js";
import { cameraLink } from "./route.js";
import { h } from "./shared/dom.js";

const MOST_SHARES = 3;

export class Card {
  constructor(name) {
    this.name = name;
    this.picture = new Picture();
    this.facts = h("div.facts.stack");
    this.node = h("a.card", { href: cameraLink(name) }, this.picture.node, this.facts);
  }

  draw(camera, condition, still, { isTinted, age }) {
    const current = isCurrent(still, camera, condition);
    const on = camera.rules.filter((rule) => ruleState(rule, condition) === "on");
    this.node.className = `card ${condition.tone ?? ""}`;
    this.picture.show(still, { isCurrent: current, isTinted, age, hasFrame: camera.time !== null });
    refill(
      this.facts,
      h("div.title", h("h2", { title: this.name }, this.name), statusBadge(condition)),
      on.length > 0 && h("div.row.rules", on.map((rule) => h("span.badge.on", `${rule.name} is ${camera.reason ? "held " : ""}on`))),
      condition.cause && h("p.cause", condition.cause),
      condition.command && h("span.how", "How to start it"),
      current && !still.reason && h("div.shares", shares(still.whole, still, MOST_SHARES), marginOf(still.whole)),
    );
  }
}
