// The Case menu: exports, and deletion.
import { saveFile } from "../shared/client.js";
import { askInDialog, dotted } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import { preferences } from "../shared/preferences.js";

/** `run(meanwhile, work)` shows how the work goes. `onDeleted(shown)` follows a deletion. */
export function caseMenu(shown, { root, client, run, onDeleted }) {
  const call = (route, more = {}) => client.call(`reading/${route}`, { stamp: shown.stamp, ...more });
  const save = (kind) => () => run("Preparing the file…", async () => saveFile(await call("export", { kind })));
  const remove = async () => {
    const { others } = await call("deleted_with");
    if (!(await confirmDeletion(root, shown, others))) return;
    await call("delete");
    onDeleted(shown);
  };
  const identifies = !shown || preferences().hideIdentities;
  return [
    ["Save as PDF", save("pdf"), !shown || shown.blind],
    ["Save DICOM report and heatmaps", save("dicom"), identifies || shown.blind || !shown.hasDicom],
    ["Save the original file", save("original"), identifies],
    ["Delete this case…", () => run("Deleting…", remove), !shown],
  ];
}

function confirmDeletion(root, shown, others) {
  const what = ["This erases the film of ", el("bdi", {}, shown.heading), ", its result and every verdict on it."];
  const along = others.map(({ id, particulars }) =>
    el(
      "p",
      {},
      "It also erases the study's lateral film, which nobody has read: ",
      dotted([`case ${id}`, ...particulars]),
      ".",
    ),
  );
  const choices = [
    el("button", { class: "button", value: "no", autofocus: "" }, "Keep it"),
    el("button", { class: "button danger", value: "yes" }, "Delete"),
  ];
  const words = [el("p", {}, what), along, el("p", {}, "It cannot be undone.")];
  return askInDialog(root, `Delete case ${shown.id}?`, words, el("div", { class: "actions" }, choices));
}
