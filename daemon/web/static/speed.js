// Where a camera's time goes, and what became of its frames.

import { refill } from "./redraw.js";
import { h, shareBar } from "./shared/dom.js";

const MOST_SAMPLES = 30; // the means cover this many answers that brought new frames

export class Speed {
  constructor() {
    this.samples = [];
    this.body = h("div.stack");
    this.node = h("details.panel.speed", h("summary", "Latency by stage"), this.body);
  }

  draw({ counts, stage_seconds: totals }, { run }) {
    const { published } = counts, last = this.samples.at(-1);
    if (last?.run !== run || published < last.published) this.samples = [{ run, published: 0, totals: {} }];
    if (published > this.samples.at(-1).published) this.samples.push({ run, published, totals });
    // The first sample stands for the daemon's start, and serves only until there are two others.
    if (this.samples.length > (this.samples[0].published ? MOST_SAMPLES : 2)) this.samples.shift();
    const [first] = this.samples, frames = published - first.published;
    const stages = Object.entries(totals).map(([name, seconds]) => [name, (seconds - (first.totals[name] ?? 0)) / frames]);
    const total = stages.reduce((sum, [, seconds]) => sum + seconds, 0);
    const row = ([name, seconds]) => h(
      "tr",
      h("th", { scope: "row" }, name),
      h("td", `${(1000 * seconds).toFixed(2)} ms`),
      h("td", shareBar([{ colour: "var(--accent)", share: seconds / total }])),
    );
    const fates = ["dropped", "rejected"].flatMap((fate) => Object.entries(counts[fate])
      .filter(([, count]) => count)
      .map(([reason, count]) => `${count.toLocaleString("en")} ${fate} (${reason.replaceAll("_", " ")})`));
    refill(
      this.body,
      frames > 0 && h("table", h("tbody", [...stages.filter(([, seconds]) => seconds > 0), ["in all", total]].map(row))),
      h("p.faint", `Frames: ${[`${published.toLocaleString("en")} labelled`, ...fates].join(", ")}. `, h("a", { href: "metrics" }, "Metrics")),
    );
  }
}
