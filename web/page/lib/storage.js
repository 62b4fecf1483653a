// What the page keeps on the device. Small values go into localStorage, which is written at once.
// Unsent messages and pictures go into IndexedDB, which has room for them and has transactions.

/**
 * @template T
 * @param {string} key
 * @returns {T | null}
 */
export function load(key) {
  return JSON.parse(localStorage.getItem(key) ?? "null");
}

/**
 * Throws if the browser has no room.
 * @param {string} key
 * @param {unknown} value Null removes the key.
 */
export function save(key, value) {
  if (value === null) localStorage.removeItem(key);
  else localStorage.setItem(key, JSON.stringify(value));
}

/** @typedef {"outbox" | "pictures"} Table */

/** @type {Promise<IDBDatabase> | null} */
let database = null;

function openDatabase() {
  database ??= new Promise((resolve, reject) => {
    const request = indexedDB.open("ackmux", 1);
    request.onupgradeneeded = () => {
      request.result.createObjectStore("outbox", { keyPath: "position", autoIncrement: true });
      request.result.createObjectStore("pictures");
    };
    request.onsuccess = () => {
      // A phone may close the database while the page is in the background.
      request.result.onclose = () => {
        database = null;
      };
      resolve(request.result);
    };
    request.onerror = () => {
      database = null;
      reject(request.error);
    };
  });
  return database;
}

/**
 * Runs `work` in one transaction, and returns its request's result once that is committed.
 * @template T
 * @param {Table} table
 * @param {(rows: IDBObjectStore) => IDBRequest<T>} work
 * @returns {Promise<T>}
 */
export async function transaction(table, work) {
  const running = (await openDatabase()).transaction(table, "readwrite");
  const request = work(running.objectStore(table));
  return new Promise((resolve, reject) => {
    running.oncomplete = () => resolve(request.result);
    running.onabort = () => reject(running.error);
  });
}

export async function eraseEverything() {
  await transaction("outbox", (rows) => rows.clear());
  await transaction("pictures", (rows) => rows.clear());
  localStorage.clear();
}
