// The controls that the pages share.
import { button, el } from "./dom.js";
import { icon } from "./icons.js";
import { onPreferences, preferences, setPreference } from "./preferences.js";

const LONGEST_READER = 100;
const SWITCHES = {
  readFirst: ["Read first", "Hide the model, its reasons and its priority until you have committed a read"],
  hideIdentities: ["Hide identities", "Hide names, IDs, accessions, dates, file names and notes"],
};

export const kbd = (key) => el("kbd", {}, key);

/** A tier's name, or another state's, in its colour. */
export const badge = (tone, words) => el("span", { class: `badge tone-${tone}` }, words);

export const changeBadge = (change) => badge(change === "new" ? "accent" : "routine", change);

export const dismissButton = (onclick) =>
  button({ class: "button quiet", "aria-label": "Dismiss", onclick }, icon("close"));

/** What stands in the middle of a page that has nothing to show. */
export const notice = (title, words, ...actions) =>
  el(
    "div",
    { class: "nothing" },
    el("h2", {}, title),
    el("p", { class: "muted" }, words),
    el("div", { class: "actions" }, actions),
  );

export const switchButton = (label, title, onclick) =>
  button({ class: "button quiet switch", role: "switch", title, onclick }, label);

export function switches(signal) {
  return Object.entries(SWITCHES).map(([name, [label, title]]) => {
    const control = switchButton(label, title, () => setPreference(name, !preferences()[name]));
    const show = () => control.setAttribute("aria-checked", preferences()[name]);
    show();
    onPreferences(show, signal);
    return control;
  });
}

/** A button that opens a list of [label, action, disabled?], which `items` gives at that time. */
export function menu(label, items) {
  const list = el("div", { class: "menu", role: "menu", popover: "auto" });
  const opener = button({ class: "button quiet", "aria-haspopup": "menu" }, label, " ▾");
  opener.popoverTargetElement = list;
  list.addEventListener("beforetoggle", () => {
    const { bottom, right } = opener.getBoundingClientRect();
    Object.assign(list.style, { top: `${bottom + 4}px`, right: `${innerWidth - right}px` });
    // The focus goes back to the page, so that Enter does not open the menu again.
    const choose = (act) => () => {
      list.hidePopover();
      opener.blur();
      act();
    };
    const item = ([text, act, disabled]) =>
      button({ class: "button quiet", role: "menuitem", disabled: Boolean(disabled), onclick: choose(act) }, text);
    list.replaceChildren(...items().map(item));
  });
  return [opener, list];
}

/** Show a form in a modal dialog. Resolves with whether it was submitted. */
export function askInDialog(root, title, ...children) {
  const form = el("form", {}, el("h2", {}, title), ...children);
  const dialog = root.appendChild(el("dialog", { "aria-label": title }, form));
  dialog.showModal();
  return new Promise((resolve) => {
    // Waiting for "close" would leave the next key to the dialog's field, or to the case that is being left.
    const end = (event) => {
      event.preventDefault();
      dialog.close();
      dialog.remove();
      resolve(event.submitter?.value === "yes");
    };
    for (const type of ["submit", "cancel", "close"]) dialog.addEventListener(type, end);
  });
}

export async function askReader(root) {
  const rules = { required: "", pattern: ".*\\S.*", maxlength: LONGEST_READER, autocomplete: "name" };
  const input = el("input", { "aria-label": "Your name", value: preferences().reader, ...rules });
  const why = el("p", { class: "muted" }, "Your verdicts are signed with this name. This browser remembers it.");
  const go = el("button", { class: "button primary", value: "yes" }, "Start reading");
  if (await askInDialog(root, "Who is reading?", why, input, el("div", { class: "actions" }, go))) {
    setPreference("reader", input.value.trim());
  }
}

export function particulars({ ID, Age, Sex, Accession, Date: day, View }) {
  const patient = [ID && `ID ${ID}`, Age, Sex].filter(Boolean);
  const study = [Accession && `Acc. ${Accession}`, day, View].filter(Boolean);
  return { patient, study };
}

/** Join users' text so that a right-to-left part cannot reorder its neighbours. */
export const dotted = (parts) => parts.flatMap((part, index) => [index > 0 && " · ", el("bdi", {}, part)]);

/** A name on one line. One that is too long is cut in the middle, since files' names differ at the end. */
export function shortened(name) {
  const [, start = name, end = ""] = name.match(/^(.{8,})([ -~]{11})$/su) ?? [];
  return el("span", { class: "shortened", dir: "auto", title: name }, el("span", {}, start), el("span", {}, end));
}

export function since(seconds) {
  const minutes = Math.max(0, Math.floor((Date.now() / 1000 - seconds) / 60));
  if (minutes < 60) return minutes ? `${minutes} min` : "under 1 min";
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} days`;
}

export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
