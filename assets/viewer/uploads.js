// Sends files to the server one by one. The other end is uqcxr/ui/uploads.py.
import { preferences } from "../reading/preferences.js";
import { el } from "./dom.js";
import { named } from "./drops.js";

/** Keep one in a module, and it goes on while another page is shown. */
export class Uploads {
  /** An Inbox's `address`, from the server. */
  inbox = null;
  waiting = [];
  sending = false;
  /** Which files did not arrive, and why. */
  failure = null;
  onChange = null;

  /** `onReply(reply, batch)` hears the Inbox's answers. `batch` is an object for each `add`. */
  constructor(onReply = () => {}) {
    this.onReply = onReply;
  }

  get left() {
    return this.waiting.length + this.sending;
  }

  /** Queue `[{ name, file }]`. */
  add(files) {
    const batch = {};
    this.failure = files.length ? null : "That folder is empty.";
    this.waiting = this.waiting.concat(files.map((each) => ({ ...each, batch })));
    if (!this.sending) this.#sendAll();
    this.onChange?.();
  }

  /** Return a hidden input, to be put on the page, whose `click()` asks for files. */
  picker() {
    const onchange = ({ target }) => {
      if (target.files.length) this.add([...target.files].map((file) => named(file)));
      target.value = "";
    };
    return el("input", { type: "file", multiple: true, hidden: true, onchange });
  }

  async #sendAll() {
    const failed = [];
    while (this.waiting.length) {
      const { name, file, batch } = this.waiting.shift();
      this.sending = true;
      try {
        this.onReply(await send(this.inbox, name, file), batch);
      } catch (error) {
        failed.push(name);
        const others = failed.length > 1 ? ` and ${failed.length - 1} more` : "";
        const first = preferences.hideIdentities ? "One file" : failed[0];
        this.failure = `${first}${others} could not be added. ${error.message}`;
      }
      this.sending = false;
      this.onChange?.();
    }
  }
}

async function send({ path, token }, name, body) {
  const headers = { "X-Inbox": token, "X-Name": encodeURIComponent(name.toWellFormed()) };
  const url = new URL(`../../${path}`, import.meta.url);
  const response = await fetch(url, { method: "POST", headers, body }).catch(() => {
    throw new Error("The file cannot be opened, or the server cannot be reached.");
  });
  if (response.ok) return response.json();
  const explained = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(explained ? await response.text() : `The server answered with ${response.status}.`);
}
