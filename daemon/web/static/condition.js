// What to say about a camera, and what of its still may be shown as current.

import { duration } from "./shared/words.js";

const MOST_LAG = 20; // seconds by which a still may be older than its camera's latest frame
const RANKS = { bad: 0, warn: 1 };

/**
 * { label, tone, cause, command, isLive }. A tone of "bad" or "warn" is trouble.
 * `isLive` says that the camera's latest frame and its rules speak of the present.
 */
export function conditionOf(camera, feed) {
  const { state } = feed, is = (label, tone, cause, more) => ({ label, tone, cause, ...more });
  if (!feed.isCurrent) return is("no news", null, null);
  if (!state.started) return is("starting", null, "Waiting for the workers to warm up.");
  if (camera.is_waiting && !state.workers.warm) return is("no worker", "bad", "Its frames wait for a worker.");
  if (camera.fault) return is("failing", camera.status === "silent" ? "bad" : "warn", sentence(camera.fault[1]));
  if (camera.command) return is("never seen", "bad", "It has sent no frame since the daemon started.", { command: camera.command });
  if (camera.time === null) return is("starting", null, "Its first frame is being labelled.");
  if (camera.status === "silent") return is("silent", "bad", `No frame has come for ${duration(feed.age(camera.time))}.`);
  if (camera.status === "frozen") return is("frozen", "bad", sentence(camera.reason));
  if (camera.labelled_under !== camera.plan) {
    return is("waiting", null, "The model or config has changed. Waiting for the next picture.");
  }
  if (camera.status === "unfamiliar") return is("unfamiliar", "warn", sentence(camera.reason), { isLive: true });
  return is("ok", "good", null, { isLive: true });
}

export function isTroubled({ tone }) {
  return tone in RANKS;
}

/** Lower for the cameras that need attention first. */
export function rankOf({ tone }) {
  return RANKS[tone] ?? 2;
}

/** Whether a still's labels and numbers may be shown. If not, only its picture is, greyed. */
export function isCurrent(still, camera, condition) {
  if (!still || !condition.isLive || still.plan !== camera.plan) return false;
  return camera.time - still.time < MOST_LAG && (still.reason === null) === (camera.reason === null);
}

export function sentence(words) {
  return `${words[0].toUpperCase()}${words.slice(1)}.`;
}
