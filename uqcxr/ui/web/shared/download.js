// Saves the file that uqcxr/ui/downloads.py offers.
import { call, saveFile } from "./client.js";

const saved = new Set();

export default async function ({ data: { token } }) {
  if (saved.has(token)) return;
  saved.add(token);
  saveFile(await call("downloads/offered", { token }));
}
