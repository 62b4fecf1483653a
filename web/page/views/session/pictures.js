// Prepares a picture from a camera, a file or the clipboard for a message.

/** @typedef {import("../../state/outbox.js").Picture} Picture */

/** The daemon's limits for the files of one message. */
const MAX_PICTURES = 10;
const MAX_TOTAL_BYTES = 8 << 20;

/** The kinds of picture that agents take. */
const ACCEPTED_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
/** A larger file is scaled down, so that it gets through a phone's connection in time. */
const MAX_UNCHANGED_BYTES = 1 << 20;
const MAX_SIDE = 2000;

/**
 * @param {ImageBitmap} original
 * @returns {Promise<Blob>}
 */
function scaledJpeg(original) {
  const scale = Math.min(1, MAX_SIDE / Math.max(original.width, original.height));
  const canvas = new OffscreenCanvas(Math.ceil(original.width * scale), Math.ceil(original.height * scale));
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot scale a picture");
  // JPEG has no transparency, which would otherwise turn black.
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(original, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
}

/**
 * @param {File} file
 * @returns {Promise<Picture>}
 */
export async function preparePicture(file) {
  const original = await createImageBitmap(file).catch(() => {
    throw new Error(`the file ${file.name} is not a picture that this browser can read`);
  });
  if (ACCEPTED_TYPES.includes(file.type) && file.size <= MAX_UNCHANGED_BYTES) {
    return { name: file.name, type: file.type, bytes: await file.arrayBuffer() };
  }
  const jpeg = await scaledJpeg(original);
  return { name: `${file.name.replace(/\.\w+$/, "")}.jpg`, type: jpeg.type, bytes: await jpeg.arrayBuffer() };
}

/** @param {Picture[]} pictures */
export function checkPictureLimits(pictures) {
  const bytes = pictures.reduce((sum, picture) => sum + picture.bytes.byteLength, 0);
  if (pictures.length > MAX_PICTURES || bytes > MAX_TOTAL_BYTES) {
    throw new Error("a message can have at most 10 pictures, of 8 MiB together");
  }
}
