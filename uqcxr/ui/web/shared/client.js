// Calls to the server's routes. The other end is uqcxr/ui/api.py.

/** The server refused, and the message says why. */
export class RequestError extends Error {}
/** The same request may work later. */
export class Unavailable extends RequestError {}
/** The server has lost what the request names, as after a restart. */
export class Expired extends Unavailable {}

const NO_ANSWER = "The server does not answer.";

/** Not `crypto.randomUUID`, which a page served without HTTPS lacks. */
export const newToken = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

/** Resolve with the route's JSON, or with `{ headers, buffer }` if it answers with a file. */
export async function call(route, request = {}, { file = null, patienceMs = 0 } = {}) {
  const text = JSON.stringify(request);
  const content = file ? { body: file, headers: { "X-Request": encodeURIComponent(text) } } : { body: text };
  const signal = patienceMs ? AbortSignal.timeout(patienceMs) : null;
  const cutOff = () => Promise.reject(new Unavailable(NO_ANSWER));
  const address = new URL(`../../api/${route}`, import.meta.url);
  const response = await fetch(address, { method: "POST", signal, ...content }).catch(cutOff);
  const { ok, status, headers } = response;
  const buffer = await response.arrayBuffer().catch(cutOff);
  if (ok) return headers.has("X-Name") ? { headers, buffer } : JSON.parse(new TextDecoder().decode(buffer));
  // A proxy gives these while the server behind it is away.
  if ([502, 503, 504].includes(status)) throw new Unavailable(NO_ANSWER);
  const isExplained = headers.get("Content-Type")?.startsWith("text/plain");
  const why = isExplained ? new TextDecoder().decode(buffer) : `The server answered with ${status}.`;
  throw new (status === 410 ? Expired : RequestError)(why);
}

/** Return a failed request's message. Any other error is a fault in the page, and is thrown on. */
export function reasonOf(error) {
  if (error instanceof RequestError) return error.message;
  throw error;
}

export const asFilm = ({ headers, buffer }) => ({
  ...JSON.parse(headers.get("X-Film")),
  pixels: new Uint8Array(buffer),
});

export function saveFile({ headers, buffer }) {
  const href = URL.createObjectURL(new Blob([buffer], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: decodeURIComponent(headers.get("X-Name")) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
