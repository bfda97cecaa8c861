// All cameras at a glance, those in trouble first.

import { Card } from "./card.js";
import { conditionOf, rankOf } from "./condition.js";
import { refill } from "./redraw.js";
import { fill, h } from "./shared/dom.js";
import { duration } from "./shared/words.js";

const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export class Grid {
  /** `onScroll` hears when other cards have come into view. */
  constructor(feed, stills, onScroll) {
    Object.assign(this, { feed, stills, cards: new Map(), inView: new Set() });
    this.list = h("nav.cameras", { "aria-label": "Cameras" });
    this.footnote = h("div.stack");
    this.node = h("div.stack", this.list, this.footnote);
    this.observer = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) this.inView[isIntersecting ? "add" : "delete"](target);
      onScroll();
    }, { rootMargin: "100px" });
  }

  namesInView() {
    return [...this.cards.values()].filter((card) => this.inView.has(card.node)).map((card) => card.name);
  }

  /** Return to the card whose view has just been left. */
  focus(name) {
    this.cards.get(name)?.node.focus();
  }

  draw({ isTinted, filter }) {
    const { feed } = this, { cameras } = feed.state;
    this.dropCardsExcept(new Set(cameras.map((camera) => camera.name)));
    const shown = cameras
      .filter((camera) => camera.name.toLowerCase().includes(filter.trim().toLowerCase()))
      .map((camera) => ({ camera, condition: conditionOf(camera, feed) }))
      .sort((a, b) => rankOf(a.condition) - rankOf(b.condition) || byName(a.camera.name, b.camera.name));
    this.arrange(shown.map(({ camera, condition }) => {
      const card = this.cardOf(camera.name), still = this.stills.get(camera.name);
      card.draw(camera, condition, still, { isTinted, age: still && feed.age(still.time) });
      return card.node;
    }));
    this.list.classList.toggle("few", cameras.length <= 6);
    this.list.classList.toggle("lone", cameras.length === 1);
    refill(
      this.footnote,
      feed.state.forgotten.map(([name]) => h("p.notice", forgottenInWords(name, feed))),
      !cameras.length && emptyState(feed.state),
      cameras.length > 0 && !shown.length && h("p.empty", `No camera's name has “${filter}” in it.`),
    );
  }

  cardOf(name) {
    if (!this.cards.has(name)) {
      this.cards.set(name, new Card(name));
      this.observer.observe(this.cards.get(name).node);
    }
    return this.cards.get(name);
  }

  dropCardsExcept(names) {
    for (const [name, { node }] of this.cards) {
      if (names.has(name)) continue;
      this.observer.unobserve(node);
      this.inView.delete(node);
      this.cards.delete(name);
    }
  }

  arrange(nodes) {
    const { children } = this.list, focused = document.activeElement;
    if (nodes.length === children.length && nodes.every((node, index) => node === children[index])) return;
    fill(this.list, nodes);
    if (nodes.includes(focused)) focused.focus({ preventScroll: true });
  }
}

/** Why there is no camera of that name. */
export function forgottenInWords(name, feed) {
  const [, time] = feed.state.forgotten.find(([other]) => other === name) ?? [];
  if (time === undefined) return `The daemon knows no camera “${name}”.`;
  return `“${name}” last sent a frame ${duration(feed.age(time))} ago, and was forgotten as it is not in the config.`;
}

function emptyState({ forgotten, command }) {
  return h(
    "div.empty",
    h("h2", forgotten.length ? "No camera is sending" : "No camera has sent a frame yet"),
    h("p.faint", "On the daemon's host, try a video, a folder or a camera's address:"),
    h("pre", command),
  );
}
