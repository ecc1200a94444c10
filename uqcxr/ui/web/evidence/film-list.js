// The Errors page's films, as a list or a gallery, and the keys that mark their labels.
// The highlight moves at once; the viewer follows when the server answers. The other end is films.py.
import { call, reasonOf, saveFile } from "../shared/client.js";
import { askInDialog, kbd } from "../shared/controls.js";
import { button, el, fill, mounted, whenChanged } from "../shared/dom.js";
import { listenForKeys } from "../shared/keys.js";
import { preferences } from "../shared/preferences.js";
import { noteSeenInView } from "../shared/seen.js";
import { LabelMarks, TAGS } from "./label-marks.js";
import { Thumbnails } from "./thumbnails.js";

const action = (label, key, title, onclick) => button({ class: "button quiet", title, onclick }, label, kbd(key));

class FilmList {
  bar = el("div", { class: "film-bar" });
  status = el("p", { class: "film-status", role: "status" });
  list = el("ol", { role: "listbox", tabindex: 0, "aria-label": "Films" });
  thumbnails = new Thumbnails(() => this.drawPictures());
  /** The film that the server has been asked to open. */
  awaited = null;
  lastTags = "";

  constructor(root, streamlit, signal) {
    this.root = root;
    this.go = (where) => streamlit.setTriggerValue("go", where);
    root.append(el("div", { class: "films" }, this.bar, this.status, this.list));
    listenForKeys(root, (key, event) => this.handleKey(key, event), signal);
    signal.addEventListener("abort", () => {
      this.labels?.poller.close();
      this.thumbnails.want([]);
    });
  }

  update(data) {
    const { films, isGallery, opened, marking, pictures, seen, account } = data;
    const wasOpened = this.data?.opened;
    this.data = data;
    if (marking?.labels !== this.labels?.labels) {
      this.labels?.poller.close();
      this.labels = marking && new LabelMarks(marking, () => this.drawMarks());
      this.labels?.poller.now();
    }
    let isNew = false;
    whenChanged(this.list, [films, isGallery], () => {
      isNew = true;
      this.awaited = null;
      this.list.className = isGallery ? "film-gallery" : "film-list";
      this.items = films.map((film) => this.item(film));
      const copies = films.map(({ copy }) => copy && this.copy(copy));
      fill(
        this.list,
        this.items.map((item, place) => [item, copies[place]]),
      );
      this.sight?.disconnect();
      if (seen.length) this.sight = noteSeenInView(() => account || preferences().reader, this.items, seen);
    });
    // An answer to an earlier key press must not pull the highlight back.
    if (this.awaited === opened) this.awaited = null;
    if (this.awaited === null && (isNew || !isGallery || opened !== wasOpened)) this.highlight(opened);
    this.thumbnails.want(pictures);
    this.drawPictures();
    this.drawMarks();
  }

  get film() {
    return this.data.films[this.place];
  }

  item({ token, title, outcome, words, chance, details, picture }) {
    const onclick = () => (this.data.isGallery ? this.go({ film: token, layout: null }) : this.open(token));
    return el(
      "li",
      { role: "option", class: picture ? null : "away", onclick },
      this.data.isGallery && this.frame(picture),
      el("b", { title }, title),
      el("span", { class: `outcome ${outcome}` }, words),
      el("span", { class: "chance" }, chance),
      el("small", { title: details }, details),
      el("span", { class: "marks" }),
    );
  }

  copy({ title, details, picture }) {
    const parts = [this.frame(picture), el("b", {}, title), el("small", { title: details }, details)];
    return el("li", { class: "copy", role: "presentation" }, parts);
  }

  frame(picture) {
    return el("div", { class: "picture", "data-picture": picture }, !picture && "Not at hand");
  }

  drawPictures() {
    for (const frame of this.list.querySelectorAll("[data-picture]:empty")) {
      const { address, fault } = this.thumbnails.kept.get(frame.dataset.picture) ?? {};
      fill(frame, address ? el("img", { src: address, alt: "" }) : fault);
    }
  }

  drawMarks() {
    const { films, isGallery, marking } = this.data;
    const marks = this.labels?.marks ?? {};
    for (const [place, { row, finding, isPresent }] of films.entries()) {
      const { [finding]: decision, [TAGS]: tags } = marks[row] ?? {};
      const words = { kept: "kept", corrected: `corrected to ${isPresent ? "absent" : "present"}` }[decision];
      const [part, text] = [this.items[place].lastChild, [words, tags].filter(Boolean).join(" · ")];
      if (part.textContent !== text) Object.assign(part, { textContent: text, title: text });
    }
    const count = Object.values(marks).filter((each) => Object.values(each).some(Boolean)).length;
    whenChanged(this.bar, [isGallery, count, Boolean(marking), !marking?.table], () => this.drawBar(count));
    const { trouble } = this.labels?.poller ?? {};
    const isUnsent = trouble && this.labels.outbox.actions.length;
    this.status.textContent = isUnsent ? `${trouble} This browser keeps your marks until they are saved.` : this.fault;
  }

  drawBar(count) {
    const { isGallery, marking } = this.data;
    const title = marking?.table ? "Save the labels with these marks as a new table" : "Identities are hidden";
    fill(
      this.bar,
      action(isGallery ? "List" : "Gallery", "G", "J and K step through the films", () => this.handleKey("g")),
      action("Similar", "S", "Show the films most like this one", () => this.handleKey("s")),
      marking && [
        button(
          { class: "button quiet save", title, disabled: !count || !marking.table, onclick: () => this.save() },
          `Save labels (${count})`,
        ),
        action("Keep", "A", "The label is right. Again takes the mark away.", () => this.handleKey("a")),
        action("Correct", "C", "The label is wrong. Again takes the mark away.", () => this.handleKey("c")),
        action("Tag", "T", "Note something of this film", () => this.handleKey("t")),
      ],
    );
  }

  handleKey(key, { repeat } = { repeat: false }) {
    const { isGallery, before, after } = this.data;
    const { token, finding } = this.film;
    const across = () => getComputedStyle(this.list).gridTemplateColumns.split(" ").length;
    const moves = { j: () => this.step(1), k: () => this.step(-1) };
    const inGallery = {
      arrowright: moves.j,
      arrowleft: moves.k,
      arrowdown: () => this.step(across()),
      arrowup: () => this.step(-across()),
      pagedown: () => after && this.go({ film: after }),
      pageup: () => before && this.go({ film: before }),
      enter: () => this.go({ film: token, layout: null }),
    };
    const once = {
      g: () => this.go({ film: token, layout: isGallery ? null : "gallery" }),
      s: () => this.go({ film: null, layout: "gallery", like: token, finding }),
      ...(this.labels && { a: () => this.decide("kept"), c: () => this.decide("corrected"), t: () => this.tag() }),
    };
    const act = { ...moves, ...(isGallery && inGallery), ...once }[key];
    if (!(repeat && key in once)) act?.();
    return Boolean(act);
  }

  step(by) {
    const { films, before, after } = this.data;
    const token = films[this.place + by]?.token ?? (by > 0 ? after : before);
    if (token) this.open(token);
  }

  open(token) {
    const isHere = this.data.films.some((film) => film.token === token);
    if (isHere) this.highlight(token);
    if (isHere && this.data.isGallery) return;
    this.awaited = token;
    this.go({ film: token });
  }

  highlight(token) {
    this.place = this.data.films.findIndex((film) => film.token === token);
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    this.items[this.place].setAttribute("aria-selected", "true");
    this.items[this.place].scrollIntoView({ block: "nearest" });
  }

  /** A label may be marked only while its film is the one on screen. If not, ask for that again. */
  isShown() {
    if (this.awaited) this.go({ film: this.awaited });
    return !this.awaited;
  }

  decide(decision) {
    if (!this.isShown()) return;
    const { row, finding } = this.film;
    const isUndone = this.labels.marks[row]?.[finding] === decision;
    this.labels.set(row, finding, isUndone ? "" : decision);
    if (!isUndone) this.step(1);
  }

  async tag() {
    if (!this.isShown()) return;
    const { labels, film } = this;
    const value = labels.marks[film.row]?.[TAGS] || this.lastTags;
    const input = el("input", { "aria-label": "Tags", value, maxlength: this.data.marking.longestTags });
    const why = el("p", { class: "muted" }, "Such as drain, or rotated. Empty takes the tags away.");
    const go = el("div", { class: "actions" }, el("button", { class: "button primary", value: "yes" }, "Tag"));
    const asked = askInDialog(this.root, "Tag this film", why, input, go);
    input.select();
    if (!(await asked)) return;
    this.lastTags = input.value.trim();
    labels.set(film.row, TAGS, this.lastTags);
  }

  async save() {
    this.fault = await this.labels
      .refresh()
      .then(() => call("downloads/offered", { token: this.data.marking.table }))
      .then(saveFile, reasonOf);
    this.drawMarks();
  }
}

export default mounted(FilmList);
