// Files and folders that are dropped anywhere on the page.

/** Calls `take([{ name, file }])`, and marks `element` as "dropping" meanwhile. Returns how to stop. */
export function acceptDropsAnywhere(element, take) {
  const stop = new AbortController();
  const listen = (type, handle) => {
    const forFiles = (event) => event.dataTransfer?.types.includes("Files") && handle(event);
    window.addEventListener(type, forFiles, { capture: true, signal: stop.signal });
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
    const files = dropped.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : named(item.getAsFile());
    });
    take((await Promise.all(files)).flat());
  });
  return () => stop.abort();
}

export const named = (file, name = file.name) => ({ name, file });

async function filesIn(entry) {
  if (/^(\.|(__MACOSX|Thumbs\.db|desktop\.ini)$)/i.test(entry.name)) return [];
  const settled = (start) => new Promise((...settle) => start(...settle));
  if (entry.isFile) return [named(await settled(entry.file.bind(entry)), entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const files = [];
  // A folder is listed a hundred entries at a time.
  for (;;) {
    const batch = await settled(reader.readEntries.bind(reader));
    if (!batch.length) return files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    for (const each of batch) files.push(...(await filesIn(each)));
  }
}
