// Asking the daemon, and keeping account of the CPU time that this page costs it.

const CPU_SHARE = 0.03; // of a core
const MOST_SAVED = 0.6; // seconds: enough to fill a screen with pictures at once
const HTTP_COST = 0.002; // of a request, besides what the daemon reports
const PATIENCE = 6000; // milliseconds

let credit = MOST_SAVED, creditedAt = performance.now();

/** Whether the page is within its share, and so may ask for what it can do without. */
export function canAfford() {
  const now = performance.now();
  credit = Math.min(MOST_SAVED, credit + (CPU_SHARE * (now - creditedAt)) / 1000);
  creditedAt = now;
  return credit > 0;
}

/** A JSON answer, with its `cost` in seconds. An error has the HTTP `status`, if there was one. */
export async function ask(path, query) {
  // A page that was opened with a password in its address may not fetch relative to that.
  const url = new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { headers: { "X-Requested-With": "fetch" }, signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  const cost = HTTP_COST + Number(response.headers.get("Server-Timing")?.split("dur=")[1] ?? 0) / 1000;
  credit = Math.max(-MOST_SAVED * 5, credit - cost);
  return { ...(await response.json()), cost };
}
