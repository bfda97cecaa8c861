// The frames to paint: the project's own, then those that the prediction is least sure of.

import { fill, h } from "../shared/dom.js";
import { edit } from "../core/server.js";
import { open, store, watch } from "../core/store.js";
import { icon, iconButton, toast } from "../core/widgets.js";
import { openFinder } from "./finder.js";
import { chooseFiles } from "./uploads.js";

export function filmstrip() {
  const own = h("ul"), reading = h("small.row");
  const find = h("button", { onclick: openFinder, title: "Find a moment (M)" }, icon("search"), h("span", "Find a moment"));
  watch(({ server, frame }) => [server.frames, frame, colours(server)], ([frames, , version]) => showCards(own, frames, version, true));
  watch(({ frame }) => frame, () => own.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" }));
  watch(({ server }) => server.footage, ({ files, reading: isReading, read, total }) => {
    find.disabled = !files;
    reading.hidden = !isReading;
    fill(reading, h("i.spinner"), total ? `Reading ${read} of ${total}` : "Reading…");
  });
  return h(
    "nav.filmstrip",
    { "aria-label": "Frames" },
    h("div.cards", h("h3", "Frames"), own, reading),
    h("div.stack.more", find, h("button", { onclick: chooseFiles, title: "Add footage" }, icon("upload"), h("span", "Add footage"))),
  );
}

export function leastSure() {
  const list = h("ul.least-sure"), node = h("section.stack", h("h3", "Least sure"), list, h("small", "Moments of the footage that are worth a look."));
  watch(({ server, frame }) => [server.least_sure, frame, colours(server)], ([frames, , version]) => {
    node.hidden = !frames.length;
    showCards(list, frames, version, false);
  });
  return node;
}

function colours(server) {
  return server.setup.classes.map(({ colour }) => colour.slice(1)).join("");
}

/** Cards stay in place and only their parts change, so that thumbnails do not flicker and clicks are not lost. */
function showCards(list, frames, version, isRemovable) {
  const old = new Map([...list.children].map((card) => [card.dataset.id, card]));
  const cards = frames.map((frame) => {
    const card = old.get(frame.id) ?? makeCard(frame, isRemovable), image = card.querySelector("img");
    const address = `api/frames/${frame.id}/thumbnail?version=${frame.generation}-${version}`;
    if (image.getAttribute("src") !== address) image.src = address;
    card.firstChild.setAttribute("aria-current", frame.id === store.frame);
    const badge = card.querySelector(".badge"), isPainted = frame.strokes !== null;
    badge.hidden = !isPainted && !frame.warning;
    badge.className = `badge ${isPainted ? "good" : "warn"}`;
    badge.textContent = isPainted ? "painted" : "unsure";
    return card;
  });
  if (cards.length !== old.size || cards.some((card, index) => card !== list.children[index])) fill(list, cards);
}

function makeCard(frame, isRemovable) {
  const remove = async () => {
    if (await edit(`frames/${frame.id}/remove`)) toast(`Removed ${frame.caption}.`, "good", ["Undo", () => edit("undo")]);
  };
  return h(
    "li",
    { "data-id": frame.id },
    h("button.card", { title: frame.caption, onclick: () => open(frame) }, h("img", { alt: "", loading: "lazy", draggable: "false" }), h("span.badge"), h("small", frame.caption)),
    isRemovable && iconButton("close", `Remove ${frame.caption}`, remove),
  );
}
