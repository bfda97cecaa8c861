// The daemon's state, asked for again and again, and how far it can still be believed.

import { ask } from "./requests.js";

const CPU_SHARE = 0.01; // of a core: with hundreds of cameras, the state is asked for less often
const LEAST_PAUSE = 1, MOST_PAUSE = 5, CURRENT_FOR = 12; // seconds

const REFUSALS = {
  401: "The password has changed. Reload this page to sign in.",
  403: "The daemon now answers on its own host only. Set http.password to watch from here.",
};

export class Feed {
  constructor(onChange) {
    Object.assign(this, { onChange, state: null, failure: null, chosen: null, latest: 0 });
  }

  /** Ask for this camera in detail from now on, or with null for none. */
  follow(camera) {
    this.chosen = camera;
    this.poll();
  }

  async poll() {
    clearTimeout(this.timer);
    const number = ++this.latest;
    const answer = await ask("state.json", this.chosen === null ? {} : { camera: this.chosen }).catch((error) => error);
    if (number !== this.latest) return;
    if (answer instanceof Error) {
      const cause = answer.status ? `answers with the error ${answer.status}` : "does not answer";
      this.failure = REFUSALS[answer.status] ?? `The daemon ${cause}.`;
    } else {
      // The wall clock, as performance.now() may stand still while a laptop sleeps.
      Object.assign(this, { state: answer, failure: null, receivedAt: Date.now() });
    }
    const pause = Math.min(MOST_PAUSE, Math.max(LEAST_PAUSE, (answer.cost ?? 0) / CPU_SHARE));
    this.timer = setTimeout(() => this.poll(), 1000 * pause);
    this.onChange();
  }

  /** Whether `state` describes the present. A hidden tab's timers may have been held back. */
  get isCurrent() {
    return this.state !== null && !this.failure && this.age(this.state.clock) < CURRENT_FOR;
  }

  camera(name) {
    return this.state?.cameras.find((camera) => camera.name === name);
  }

  /** The date of a time on the daemon's clock. */
  date(time) {
    return new Date(this.receivedAt + 1000 * (time - this.state.clock));
  }

  /** The seconds since a time on the daemon's clock. */
  age(time) {
    return Math.max(0, (Date.now() - this.date(time)) / 1000);
  }
}
