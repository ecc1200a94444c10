// What a browser remembers of its reader, and a tab of its filters. None of it enters the address.

const NO_FILTERS = { state: "waiting", finding: "", reason: "", search: "" };

export function recall(storage, key, otherwise) {
  return JSON.parse(storage.getItem(`uqcxr.${key}`)) ?? otherwise;
}

export function remember(storage, key, value) {
  if (value === null) storage.removeItem(`uqcxr.${key}`);
  else storage.setItem(`uqcxr.${key}`, JSON.stringify(value));
}

const kept = (storage, key, otherwise) => ({
  get: () => recall(storage, key, otherwise),
  set: (value) => remember(storage, key, value),
  enumerable: true,
});

export const preferences = Object.defineProperties(
  {},
  {
    reader: kept(localStorage, "reader", ""),
    readFirst: kept(localStorage, "readFirst", false),
    hideIdentities: kept(localStorage, "hideIdentities", false),
    filters: kept(sessionStorage, "filters", NO_FILTERS),
  },
);

export function isFiltered() {
  const { finding, reason, search } = preferences.filters;
  return Boolean(search.trim() || (!preferences.readFirst && (finding || reason)));
}

export function clearFilters(state = preferences.filters.state) {
  preferences.filters = { ...NO_FILTERS, state };
}
