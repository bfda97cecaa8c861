// Numbers, times and rules as the pages word them.

/** A share from 0 to 1: "4.2%", "37%". */
export function percent(share) {
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

/** "37% ± 4", or the share alone if it has no margin. */
export function withMargin(share, margin) {
  return margin ? `${percent(share)} ± ${Math.max(1, Math.round(100 * margin))}` : percent(share);
}

/** "1 frame", "2,000 frames". */
export function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

/** A length of time in its largest fitting unit: "40 s", "3 min", "5 h", "2 days". */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** A rule with the config's keys: "snow over 30% of tarmac". */
export function ruleInWords({ zone, classes, out_of: whole, above, below }) {
  const threshold = (above ?? null) === null ? `under ${percent(below)}` : `over ${percent(above)}`;
  const among = whole?.length ? `${whole.join(" + ")} in ` : "";
  return `${classes.join(" + ")} ${threshold} of ${among}${zone ?? "the frame"}`;
}

/** A margin in whole percentage points. None is shown as 0, which would promise too much. */
export function marginInPoints(margin) {
  return Math.max(1, Math.round(100 * margin));
}
