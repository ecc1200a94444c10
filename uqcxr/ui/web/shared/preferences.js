// What a browser remembers of its reader, and a tab of its filters. None of it enters the address.

const NO_FILTERS = { state: "waiting", tier: "", finding: "", reason: "", search: "" };
const changes = new EventTarget();

export const recall = (storage, key, otherwise) => JSON.parse(storage.getItem(`uqcxr.${key}`)) ?? otherwise;

export function remember(storage, key, value) {
  if (value === null) storage.removeItem(`uqcxr.${key}`);
  else storage.setItem(`uqcxr.${key}`, JSON.stringify(value));
}

/** The keys that begin so, in the storage that all tabs share. */
export const storedKeys = (prefix) =>
  Object.keys(localStorage)
    .filter((key) => key.startsWith(`uqcxr.${prefix}`))
    .map((key) => key.slice("uqcxr.".length));

/** Return `reader`, `readFirst`, `hideIdentities` and `filters`, as every request states them. */
export function preferences() {
  const readFirst = recall(localStorage, "readFirst", false);
  const hideIdentities = recall(localStorage, "hideIdentities", false);
  const { whileHidden, ...filters } = recall(sessionStorage, "filters", NO_FILTERS);
  // A search from before identities were hidden, in whichever tab, may be a name.
  if (hideIdentities && !whileHidden) filters.search = "";
  if (readFirst) Object.assign(filters, { tier: "", finding: "", reason: "" });
  if (readFirst && ["unflagged", "open"].includes(filters.state)) filters.state = "waiting";
  return { reader: recall(localStorage, "reader", ""), readFirst, hideIdentities, filters };
}

export function setPreference(name, value) {
  remember(localStorage, name, value);
  changes.dispatchEvent(new Event("change"));
}

export function setFilters(changed) {
  const { filters, hideIdentities } = preferences();
  remember(sessionStorage, "filters", { ...filters, ...changed, whileHidden: hideIdentities });
}

/** Call `listener` when the reader or a switch changes, in this tab or in another. */
export function onPreferences(listener, signal) {
  const shared = [null, "uqcxr.reader", "uqcxr.readFirst", "uqcxr.hideIdentities"];
  changes.addEventListener("change", listener, { signal });
  addEventListener("storage", ({ key }) => shared.includes(key) && listener(), { signal });
  // A page that Back restores has heard nothing while it was away.
  addEventListener("pageshow", ({ persisted }) => persisted && listener(), { signal });
}

export function isFiltered() {
  const { tier, finding, reason, search } = preferences().filters;
  return Boolean(search.trim() || tier || finding || reason);
}
