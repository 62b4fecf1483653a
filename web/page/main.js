// Starts the page: the pairing form until this browser has a key, and then the app.

import { onUnpaired, pairedDevice } from "./state/device.js";
import { forgetOverview } from "./state/overview.js";
import { app } from "./views/app.js";
import { pairingView } from "./views/pairing.js";

let lifetime = new AbortController();

/** @param {string} [problem] Why the browser is no longer paired. */
function start(problem) {
  lifetime.abort();
  lifetime = new AbortController();
  const code = location.hash.match(/^#pair=(.*)/)?.[1];
  if (code !== undefined) history.replaceState(null, "", "/");
  const isReady = code === undefined && pairedDevice();
  const view = isReady ? app(lifetime.signal) : pairingView({ code, problem, onDone: () => start() });
  document.body.replaceChildren(view);
}

function installServiceWorker() {
  const path = "/service-worker.js";
  const policy = window.trustedTypes?.createPolicy("service-worker", { createScriptURL: () => path });
  // A browser has service workers only on HTTPS and on loopback. The page works without one.
  navigator.serviceWorker?.register(policy?.createScriptURL(path) ?? path).catch(() => {});
}

onUnpaired(() => {
  forgetOverview();
  start("This device is no longer paired.");
});
addEventListener("hashchange", () => location.hash.startsWith("#pair=") && start());
start();
// The worker downloads every file, so it waits until the page has had time to load its data.
setTimeout(installServiceWorker, 1000);
