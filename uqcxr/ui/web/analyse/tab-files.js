// This tab's files on the server, and their results. The other end is uqcxr/ui/analyse/routes.py.
import { asFilm, call, reasonOf } from "../shared/client.js";
import { clamp } from "../shared/dom.js";
import { Uploads } from "../shared/uploads.js";

const KEPT_BYTES = 100e6;
const PATIENCE_MS = 15_000;

/** It sends "change" when there is something new to draw, and "outdated" when it needs a refresh. */
export class TabFiles extends EventTarget {
  files = [];
  toFetch = 0;
  chosen = "";
  /** `{ analysis, film, noFilm }` by a file's version, the one seen longest ago first. */
  results = new Map();
  /** The routes that `act` is waiting for. */
  underWay = new Set();
  message = "";
  uploads = new Uploads({ send: (request, upload) => this.#upload(request, upload), probe: () => this.call("files") });
  #token = "";
  /** The first file of a batch, to be chosen as soon as the list has it. */
  #arrived = "";
  /** The uploads that are in the list, each with the `ids` of the files that it gave. */
  #sent = [];
  #loading = new Set();

  constructor() {
    super();
    this.uploads.onChange = () => this.#changed({ outdated: this.#arrived !== "" || !this.uploads.waiting.length });
  }

  get isBusy() {
    return (
      this.uploads.waiting.length > 0 || this.files.some(({ state }) => state === "waiting") || this.#lacking.length > 0
    );
  }

  call(route, request = {}, options = {}) {
    return call(`analyse/${route}`, { token: this.#token, ...request }, options);
  }

  /** Another token means that the server lost the list, by a restart or a long cut. */
  useList(token) {
    const isLost = this.#token !== "" && this.#token !== token;
    this.#token = token;
    if (!isLost) return;
    const again = this.#sent.splice(0);
    if (this.files.some(({ example }) => !example)) {
      const lost =
        "The server lost this list, as it does when it restarts. The files that you brought were sent again.";
      this.message = `${this.message.replace(lost, "")} ${lost}`.trim();
    }
    this.files = [];
    this.uploads.add(again);
  }

  async refresh() {
    const { files, toFetch } = await this.call("files", {}, { patienceMs: PATIENCE_MS });
    const place = this.#place;
    this.files = files;
    this.toFetch = toFetch;
    if (files.some(({ id }) => id === this.#arrived)) [this.chosen, this.#arrived] = [this.#arrived, ""];
    if (this.#place < 0) this.chosen = files[clamp(place, 0, files.length - 1)]?.id ?? "";
    for (const version of this.results.keys()) {
      if (!files.some((file) => file.version === version)) this.results.delete(version);
    }
    this.#loadResults();
  }

  choose(id) {
    this.chosen = id;
    const { version } = this.files[this.#place];
    if (this.results.has(version)) this.#keep(version, this.results.get(version));
    this.#loadResults();
    this.#changed();
  }

  step(by) {
    const next = this.files[this.#place + by];
    if (next) this.choose(next.id);
  }

  /** Call a route that changes the list. If it fails, say so after `preface`. */
  async act(route, request = {}, preface = "") {
    this.underWay.add(route);
    this.#changed();
    const worded = (error) => ({ failure: preface + reasonOf(error) });
    const { failure, full } = (await this.call(route, request).catch(worded)) ?? {};
    this.message = failure ?? full ?? this.message;
    this.underWay.delete(route);
    this.#changed({ outdated: true });
    return !failure;
  }

  sendToWorklist(id) {
    const place = this.files.findIndex((file) => file.id === id);
    return this.act("send_to_worklist", { id }, `Film ${place + 1} was not sent to the worklist. `);
  }

  async remove(ids) {
    if (!(await this.act("remove", { ids }))) return;
    const left = this.#sent.map((upload) => ({ ...upload, ids: upload.ids.filter((id) => !ids.includes(id)) }));
    this.#sent = left.filter((upload) => upload.ids.length);
  }

  clear() {
    this.uploads.waiting = [];
    this.dismiss();
    return this.remove(this.files.map(({ id }) => id));
  }

  dismiss() {
    this.message = "";
    this.uploads.failures = [];
    this.#changed();
  }

  get #place() {
    return this.files.findIndex(({ id }) => id === this.chosen);
  }

  /** Of the chosen file and the one after it, those whose results are not here. */
  get #lacking() {
    const [chosen, next] = this.files.slice(this.#place);
    return [chosen, next?.state !== "waiting" && next].filter((file) => file && !this.results.has(file.version));
  }

  async #upload(request, upload) {
    const { ids, full } = await this.call("upload", request, { file: upload.file });
    if (ids.length) this.#sent.push({ ...upload, ids });
    if (ids.length && !upload.batch.first) this.#arrived = upload.batch.first = ids[0];
    if (full) this.uploads.giveUp(full);
  }

  /** At most two files at a time, so that those which the reader steps past meanwhile are skipped. */
  async #loadResults() {
    const [file] = this.#lacking;
    if (!file || this.#loading.size > 1 || this.#loading.has(file.id)) return;
    this.#loading.add(file.id);
    try {
      const result = await this.call("result", { id: file.id }, { patienceMs: PATIENCE_MS });
      if (result && !result.noFilm) result.film = asFilm(await this.call("film", { id: file.id }));
      if (result) this.#keep(result.version, result);
    } catch (error) {
      // The next refresh tries again, or finds that the file has gone.
      reasonOf(error);
      return;
    } finally {
      this.#loading.delete(file.id);
    }
    this.#changed({ outdated: true });
  }

  /** Beyond the last three results, drop those that were seen longest ago. */
  #keep(version, result) {
    this.results.delete(version);
    this.results.set(version, result);
    let size = 0;
    for (const [age, [each, { film }]] of [...this.results].reverse().entries()) {
      size += (film?.pixels.length ?? 0) + 1e6;
      if (age > 2 && size > KEPT_BYTES) this.results.delete(each);
    }
  }

  #changed({ outdated = false } = {}) {
    this.dispatchEvent(new Event("change"));
    if (outdated) this.dispatchEvent(new Event("outdated"));
  }
}
