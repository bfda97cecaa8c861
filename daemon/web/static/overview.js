// The answer to "is everything all right?": the header's summary, and notices about the daemon itself.

import { conditionOf, isTroubled, rankOf, sentence } from "./condition.js";
import { refill } from "./redraw.js";
import { h } from "./shared/dom.js";
import { counted, duration } from "./shared/words.js";

const RECENT = 120; // seconds for which a fault that has passed is still mentioned

export function showOverview(feed) {
  const notices = feed.isCurrent ? noticesOf(feed) : [];
  const { tone, text } = summaryOf(feed, notices), summary = document.querySelector("#summary");
  summary.className = tone ?? "";
  refill(summary, text);
  document.title = `${isTroubled({ tone }) ? "⚠ " : ""}${text} · textond`;
  refill(
    document.querySelector("#notices"),
    notices.map((notice) => h("p.notice", { class: notice.tone }, h("strong", `${notice.title}. `), notice.text)),
  );
}

function summaryOf(feed, notices) {
  if (feed.failure) {
    const since = feed.state ? ` Last heard ${duration(feed.age(feed.state.clock))} ago.` : "";
    return { tone: "bad", text: feed.failure + since };
  }
  if (!feed.isCurrent) return { text: "Connecting…" };
  const conditions = feed.state.cameras.map((camera) => conditionOf(camera, feed));
  const all = counted(conditions.length, "camera"), troubled = conditions.filter(isTroubled);
  const unready = conditions.filter(({ tone }) => tone === null).length;
  const parts = notices.map((notice) => notice.title);
  if (troubled.length) parts.unshift(`${troubled.length} of ${all} ${troubled.length === 1 ? "needs" : "need"} attention`);
  else if (unready && feed.state.started) parts.push(`${unready} of ${all} waiting for a picture`);
  if (parts.length) {
    return { tone: [...troubled, ...notices].sort((a, b) => rankOf(a) - rankOf(b))[0]?.tone, text: parts.join(" · ") };
  }
  if (!conditions.length) return { text: "No cameras" };
  return { tone: "good", text: conditions.length === 1 ? "The camera is ok" : `All ${all} are ok` };
}

function noticesOf(feed) {
  const { state } = feed, notices = [], add = (tone, title, text) => notices.push({ tone, title, text });
  const isRecent = (fault) => fault && feed.age(fault[0]) < RECENT;
  const { warm, wanted } = state.workers, isShort = warm < wanted;
  if (!state.started) {
    add(null, "Starting", "The workers are warming up. A first start compiles kernels, which can take minutes.");
  } else if (state.worker_loss && (isShort || isRecent(state.worker_loss))) {
    const outcome = isShort ? `It is being replaced: ${warm} of ${wanted} are running.` : "It has been replaced.";
    add(warm ? "warn" : "bad", state.worker_loss[1] === "stuck" ? "A worker was stuck" : "A worker died", outcome);
  }
  if (state.refused_reload) {
    add("bad", "Reload refused", `The old settings stay, and a restart would fail: ${state.refused_reload}`);
  }
  if (state.restart_needed.length) {
    add("warn", "Restart needed", `A reload cannot change ${state.restart_needed.join(", ")}.`);
  }
  if (state.mqtt_connected === false) add("warn", "MQTT is down", "The daemon cannot reach its broker.");
  if (isRecent(state.stray_fault)) add("warn", "Frames of no known camera were rejected", sentence(state.stray_fault[1]));
  return notices;
}
