// Passes files that are dropped anywhere on the page to Streamlit's uploader.

const UPLOADER = ".st-key-drop-zone input[type=file]";

/** Marks `element` as "dropping" during a drag. Returns how to stop. */
export function acceptDropsAnywhere(element) {
  const stop = new AbortController();
  const listen = (type, handle) => {
    const forFiles = (event) => event.dataTransfer?.types.includes("Files") && handle(event);
    window.addEventListener(type, forFiles, { capture: true, signal: stop.signal });
  };
  listen("dragover", (event) => {
    event.preventDefault();
    event.stopPropagation();
    element.classList.add("dropping");
  });
  listen("dragenter", (event) => event.stopPropagation());
  listen("dragleave", (event) => event.relatedTarget || element.classList.remove("dropping"));
  listen("drop", async (event) => {
    event.preventDefault();
    event.stopPropagation();
    element.classList.remove("dropping");
    const dropped = [...event.dataTransfer.items].filter(({ kind }) => kind === "file");
    const files = await Promise.all(
      dropped.map((item) => {
        const entry = item.webkitGetAsEntry();
        return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
      }),
    );
    const chosen = new DataTransfer();
    for (const file of files.flat()) chosen.items.add(file);
    const input = document.querySelector(UPLOADER);
    input.files = chosen.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  });
  return () => stop.abort();
}

async function filesIn(entry) {
  if (entry.name.startsWith(".") || entry.name === "__MACOSX") return [];
  if (entry.isFile) return [await new Promise((...settle) => entry.file(...settle))];
  const reader = entry.createReader();
  const files = [];
  // A folder is listed a hundred entries at a time.
  for (;;) {
    const batch = await new Promise((...settle) => reader.readEntries(...settle));
    if (!batch.length) return files.sort((a, b) => a.name.localeCompare(b.name));
    for (const each of batch) files.push(...(await filesIn(each)));
  }
}
