// Starts the live page: chooses between the grid and one camera, and draws it whenever anything changes.

import { CameraView } from "./camera-view.js";
import { Feed } from "./feed.js";
import { Grid } from "./grid.js";
import { showOverview } from "./overview.js";
import { chosenCamera } from "./route.js";
import { fill } from "./shared/dom.js";
import { Stills } from "./stills.js";

const main = document.querySelector("main"), filter = document.querySelector("#filter");
const tintButton = document.querySelector("#tint");
const MANY_CAMERAS = 7;

const feed = new Feed(onState), stills = new Stills(feed, draw);
const grid = new Grid(feed, stills, fetchStills);
let view = grid, isTinted = localStorage.getItem("tint") !== "off";

function draw() {
  showOverview(feed);
  tintButton.setAttribute("aria-pressed", isTinted);
  filter.hidden = view !== grid || !(filter.value || feed.state?.cameras.length >= MANY_CAMERAS);
  if (feed.state) view.draw({ isTinted, filter: filter.value });
}

function onState() {
  draw();
  fetchStills();
}

function fetchStills() {
  const large = view !== grid || feed.state?.cameras.length === 1;
  if (!document.hidden && !feed.failure) stills.refresh(view.namesInView(), { large });
}

function navigate() {
  const name = chosenCamera(), left = view.name;
  view = name === null ? grid : new CameraView(name, feed, stills);
  fill(main, view.node);
  scrollTo(0, 0);
  draw();
  view.focus(left);
  feed.follow(name);
}

function toggleTint() {
  isTinted = !isTinted;
  localStorage.setItem("tint", isTinted ? "on" : "off");
  draw();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const key = event.key.toLowerCase();
  if (key === "t") toggleTint();
  else if (key === "escape" && view !== grid) location.hash = "";
  else if (key === "/" && !filter.hidden) filter.focus();
  else return;
  event.preventDefault();
}

tintButton.addEventListener("click", toggleTint);
filter.addEventListener("input", draw);
document.querySelector("#summary").addEventListener("click", () => scrollTo(0, 0));
addEventListener("keydown", onKey);
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => {
  draw();
  feed.poll();
});
setInterval(draw, 1000); // ages go on while the daemon is silent
navigate();
