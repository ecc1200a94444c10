import { saveFile } from "./dom.js";

const saved = new Set();

export default function ({ data }) {
  if (saved.has(data.click)) return;
  saved.add(data.click);
  saveFile(data.name, data.content);
}
