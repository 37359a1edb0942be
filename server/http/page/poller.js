// Repeats a request. One is under way at a time, and none in a hidden tab.

// A daemon that is slow to answer is asked less often.
const REST_PER_WAIT = 2;
const LONGEST_REST_MS = 5000;

export class Poller {
  #task = null;
  #timer;
  #controller = new AbortController();

  constructor() {
    document.addEventListener("visibilitychange", () => this.#restart());
  }

  /**
   * Replaces the task, which is `{ load(signal), intervalMs, onData(data), onError(error) }`.
   * Nothing more is heard of the one before.
   */
  start(task) {
    this.#task = task;
    this.#restart();
  }

  stop() {
    this.start(null);
  }

  #restart() {
    clearTimeout(this.#timer);
    this.#controller.abort();
    if (this.#task && !document.hidden) this.#poll(this.#task);
  }

  async #poll(task) {
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    const began = performance.now();
    const report = await task.load(signal).then(
      (data) => () => task.onData(data),
      (error) => () => task.onError(error),
    );
    if (signal.aborted) return;
    // After an error, the load's other requests may still be open.
    this.#controller.abort();
    const rest = Math.min(REST_PER_WAIT * (performance.now() - began), LONGEST_REST_MS);
    this.#timer = setTimeout(() => this.#poll(task), Math.max(task.intervalMs, rest));
    report();
  }
}
