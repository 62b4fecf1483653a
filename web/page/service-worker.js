// Keeps a copy of the page's files, so that the page opens with no connection. It never stores or
// answers a request under /v1.

// The daemon fills in both placeholders. A new version changes this file, so the browser installs
// it again.
const CACHE = "page-%VERSION%";
const PATHS = "%PATHS%".split(" ");

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

async function storeFiles() {
  await (await caches.open(CACHE)).addAll(PATHS);
  await worker.skipWaiting();
}

async function dropOlderVersions() {
  const older = (await caches.keys()).filter((name) => name !== CACHE);
  await Promise.all(older.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

worker.addEventListener("install", (event) => event.waitUntil(storeFiles()));
worker.addEventListener("activate", (event) => event.waitUntil(dropOlderVersions()));
worker.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (origin === location.origin && PATHS.includes(pathname)) {
    const stored = caches.match(pathname, { cacheName: CACHE, ignoreVary: true });
    event.respondWith(stored.then((response) => response ?? fetch(event.request)));
  }
});
