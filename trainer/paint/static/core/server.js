// Talking to the app. Edits go one at a time, in order, and a stroke is kept until it is on disk.

import { open, set, store } from "./store.js";
import { toast } from "./widgets.js";

const RETRY_MS = 1500;
const REST_MS = 30; // between requests for the state

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A response that is OK. Otherwise it throws, with `status` unset if there was no answer. */
export async function request(path, options = {}) {
  const headers = { "X-Project": store.server?.key ?? "" };
  const response = await fetch(`api/${path}`, { headers, ...options }).catch(() => {
    throw Object.assign(new Error("the app does not answer"), { isOffline: true });
  });
  if (response.ok) return response;
  const { error = `the app failed (${response.status}); see its terminal` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { status: response.status });
}

export async function getJson(path) {
  return (await request(path)).json();
}

/** A function that runs `work`; calls that come meanwhile make it run once more afterwards. */
export function oneAtATime(work) {
  let running = false, again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await work().catch((error) => {
        if (error.status) toast(error.message, "bad");
        else if (!error.isOffline) reportError(error); // the header shows that the app is offline
      });
    }
    running = false;
  };
}

function accept(state, others = {}) {
  if (store.server && state.key !== store.server.key) location.reload();
  else if (!store.server || store.offline || state.revision >= store.server.revision) set({ server: state, offline: false, ...others });
  else set(others);
}

/** Keep the store up with the server, for ever. A hidden tab rests. */
export async function follow() {
  for (;;) {
    if (document.hidden && store.server) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const after = store.offline ? -1 : (store.server?.revision ?? -1);
    const state = await getJson(`state?after=${after}`).catch(() => null);
    if (state) accept(state);
    else set({ offline: true });
    await pause(state ? REST_MS : RETRY_MS);
  }
}

let queue = Promise.resolve();

function inTurn(work) {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

async function post(path, body) {
  return (await request(path, { method: "POST", body: JSON.stringify(body ?? null) })).json();
}

/** Make an edit, and say whether it was taken. `body` is a function, as it may depend on earlier edits. */
export function edit(path, body = () => null) {
  return inTurn(async () => {
    try {
      const state = await post(path, body());
      accept(state);
      const frame = state.frames.find(({ id }) => id === state.frame);
      if (frame) open(frame);
      return true;
    } catch (error) {
      toast(`Not done: ${error.message}.`, "bad");
      set({ refusals: store.refusals + 1 }); // so that forms go back to what is stored
      return false;
    }
  });
}

/** `change` edits a copy of the classes, zones and rules. */
export function editSetup(change) {
  return edit("setup", () => {
    const setup = structuredClone(store.server.setup);
    change(setup);
    return { setup, based_on: store.server.setup_tag };
  });
}

/** Send a stroke, again and again if the disk is full or the app is down. It outlives a reload of this tab. */
export function paint(frame, stroke) {
  const entry = { frame, stroke };
  const without = () => ({ unsaved: store.unsaved.filter((each) => each !== entry), saveError: null });
  set({ unsaved: [...store.unsaved, entry] });
  keepUnsaved();
  return inTurn(async () => {
    while (store.unsaved.includes(entry)) {
      try {
        accept(await post(`frames/${frame}/paint`, stroke), without());
      } catch (error) {
        if (error.status < 500 && error.status !== 403) {
          toast(`A stroke was not saved: ${error.message}.`, "bad");
          set(without());
        } else {
          set({ saveError: error.message });
          await pause(RETRY_MS);
        }
      }
    }
    keepUnsaved();
  });
}

const storageKey = () => `unsaved ${store.server.key}`;

function keepUnsaved() {
  sessionStorage.setItem(storageKey(), JSON.stringify(store.unsaved));
}

/** Send the strokes that this tab had not saved before it was reloaded. */
export function resumeUnsaved() {
  for (const { frame, stroke } of JSON.parse(sessionStorage.getItem(storageKey()) ?? "[]")) paint(frame, stroke);
  addEventListener("beforeunload", (event) => store.unsaved.length && event.preventDefault());
}
