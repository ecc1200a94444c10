// How files reach an upload queue from the page, and how those that did not arrive are shown.
import { call, reasonOf } from "./client.js";
import { el } from "./dom.js";
import { preferences } from "./preferences.js";

/** Enough of a file for the server to tell its kind. */
const START_BYTES = 1024;

const named = (file, name = file.name) => ({ name, file });
const isDiscIndex = ({ name }) => /(^|\/)dicomdir\.?(;1)?$/i.test(name);

/** Return a hidden input, to be put on the page, whose `click()` asks for files. */
export function filePicker(uploads) {
  const onchange = ({ target }) => {
    uploads.add([...target.files].map((file) => named(file)));
    target.value = "";
  };
  return el("input", { type: "file", multiple: true, hidden: true, onchange });
}

/** Take files and folders that are dropped anywhere, and mark `element` as "dropping" meanwhile. */
export function acceptDrops(element, uploads, signal) {
  const listen = (type, handle) => {
    const forFiles = (event) => event.dataTransfer?.types.includes("Files") && handle(event);
    addEventListener(type, forFiles, { capture: true, signal });
  };
  listen("dragover", (event) => {
    event.preventDefault();
    element.classList.add("dropping");
  });
  listen("dragleave", (event) => event.relatedTarget || element.classList.remove("dropping"));
  listen("drop", async (event) => {
    event.preventDefault();
    element.classList.remove("dropping");
    const dropped = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const found = dropped.map(async (item) => {
      const entry = item.webkitGetAsEntry();
      if (!entry?.isDirectory) return named(item.getAsFile());
      const inside = await filesIn(entry, uploads);
      if (!inside.length) uploads.giveUp("The folder holds no files.", [entry]);
      return inside;
    });
    const files = (await Promise.all(found)).flat();
    const isDisc = files.some(isDiscIndex) && files.some(({ name }) => name.includes("/"));
    if (isDisc) await addDisc(files, uploads).catch((error) => uploads.giveUp(reasonOf(error), files));
    else uploads.add(files);
  });
}

async function filesIn(entry, uploads) {
  if (/^(\.|(__MACOSX|Thumbs\.db|desktop\.ini)$)/i.test(entry.name)) return [];
  const settled = (start) => new Promise((...settle) => start(...settle));
  const [name, files] = [entry.fullPath.slice(1), []];
  try {
    if (entry.isFile) return [named(await settled(entry.file.bind(entry)), name)];
    const reader = entry.createReader();
    // A folder is listed a hundred entries at a time.
    const next = () => settled(reader.readEntries.bind(reader));
    for (let batch = await next(); batch.length; batch = await next()) {
      for (const each of batch) files.push(...(await filesIn(each, uploads)));
    }
  } catch {
    uploads.giveUp("It cannot be opened.", [{ name }]);
  }
  return files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

/** The server reads the DICOMDIR, so that the disc's viewer and its previews are never sent. */
async function addDisc(files, uploads) {
  const starts = [];
  for (const { name, file } of files) {
    const start = await inBase64(isDiscIndex({ name }) ? file : file.slice(0, START_BYTES));
    if (start === null) uploads.giveUp("It cannot be opened.", [{ name }]);
    else starts.push({ name, start });
  }
  const { wanted, missing } = await call("uploads/disc", { files: starts });
  for (const each of missing) uploads.giveUp(each.reason, [each]);
  uploads.add(files.filter(({ name }) => wanted.includes(name)));
}

const inBase64 = (blob) =>
  new Promise((resolve) => {
    const reader = new FileReader();
    reader.onloadend = () => resolve(reader.error ? null : (String(reader.result).split(",")[1] ?? ""));
    reader.readAsDataURL(blob);
  });

/** List the files that did not arrive, under their reasons. A name may be a patient's. */
export function failureList(failures) {
  const { hideIdentities } = preferences();
  return [...new Set(failures.map(({ reason }) => reason))].map((reason) => {
    const names = failures.filter((each) => each.reason === reason).map(({ name }) => name);
    const title = `${names.length === 1 ? "1 file was" : `${names.length} files were`} not added. ${reason}`;
    const list = el(
      "ul",
      {},
      hideIdentities
        ? el("li", {}, "Show identities to see the names.")
        : names.map((name) => el("li", { dir: "auto" }, name)),
    );
    return el("div", { class: "failures" }, el("p", {}, title), list);
  });
}
