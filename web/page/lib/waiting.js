// Waiting for time and for events, and repeating a request for as long as a view is open.

/**
 * Resolves after `milliseconds`, or sooner if the connection or the page comes back.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
export function pause(milliseconds) {
  return new Promise((resolve) => {
    const listeners = new AbortController();
    const finish = () => {
      listeners.abort();
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(finish, milliseconds);
    for (const event of ["online", "visibilitychange", "reconnected"]) {
      addEventListener(event, finish, { signal: listeners.signal });
    }
  });
}

/** @param {number} failures How many tries in a row have failed. */
export function pauseBeforeRetry(failures) {
  return pause(Math.min(250 * 2 ** (failures - 1), 5000));
}

/**
 * Calls `step` again and again until `signal` is aborted. It rests while the page is hidden, because
 * a browser has only six connections for all of its tabs.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => Promise<unknown>} step
 * @param {(error: unknown) => void} onError
 * @returns {() => void} Gives up the running step, and begins the next.
 */
export function repeat(signal, step, onError) {
  let running = new AbortController();
  const restart = () => running.abort();
  // A request that was open while the connection or the phone was asleep may never be answered.
  for (const event of ["visibilitychange", "reconnected"]) addEventListener(event, restart, { signal });
  async function run() {
    let failures = 0;
    while (!signal.aborted) {
      running = new AbortController();
      const stepSignal = AbortSignal.any([signal, running.signal]);
      try {
        await (document.hidden ? pause(60_000) : step(stepSignal));
        failures = 0;
      } catch (error) {
        if (stepSignal.aborted) continue;
        onError(error);
        await pauseBeforeRetry(++failures);
      }
    }
  }
  run();
  return restart;
}

/** Tells its listeners that some state has changed. */
export class Changes extends EventTarget {
  /**
   * Calls `listener` now, and after each change until `signal` is aborted.
   * @param {AbortSignal} signal
   * @param {() => void} listener
   */
  follow(signal, listener) {
    this.addEventListener("change", listener, { signal });
    listener();
  }

  announce() {
    this.dispatchEvent(new Event("change"));
  }
}
