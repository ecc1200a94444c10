// The cases that are fetched ahead of the reader, with their models and films.

const FILMS_AT_ONCE = 2;

export class CaseCache {
  /** By number. */
  cases = {};
  /** Both by a case's stamp, so that neither can ever be shown under another patient's name. */
  models = new Map();
  films = new Map();
  #untried = [];
  #loading = new Set();

  /** `fetchFilm(stamp)` resolves with `{ film }`, with `{ fault }`, or with null if it should be asked again. */
  constructor(fetchFilm, onFilm) {
    this.fetchFilm = fetchFilm;
    this.onFilm = onFilm;
  }

  /** Take an answer, and let go of all that it no longer names, except the case on screen. */
  take({ cases, models }, shownId) {
    const shown = this.cases[shownId];
    this.cases = { ...(shown && { [shownId]: shown }), ...cases };
    for (const [stamp, model] of Object.entries(models)) this.models.set(stamp, model);
    keepOnly(
      this.models,
      Object.values(this.cases).map(({ stamp }) => stamp),
    );
  }

  /** Hold the films of these cases, the first case's first, and the one beside each. */
  holdFilms(ids, otherIndex) {
    const wanted = ids.flatMap((id, place) => {
      const { hasFilm, stamp, others } = this.cases[id] ?? {};
      return [hasFilm && stamp, others?.[place ? 0 : otherIndex]?.stamp].filter(Boolean);
    });
    keepOnly(this.films, wanted);
    this.#untried = [...new Set(wanted)].filter((stamp) => !this.films.get(stamp)?.film);
    this.#load();
  }

  #load() {
    for (const stamp of this.#untried.slice(0, FILMS_AT_ONCE)) if (!this.#loading.has(stamp)) this.#fetch(stamp);
  }

  async #fetch(stamp) {
    this.#loading.add(stamp);
    const fetched = await this.fetchFilm(stamp);
    this.#loading.delete(stamp);
    this.#untried = this.#untried.filter((each) => each !== stamp);
    if (fetched) this.films.set(stamp, fetched);
    this.onFilm(fetched?.film);
    this.#load();
  }
}

function keepOnly(map, keys) {
  for (const key of map.keys()) if (!keys.includes(key)) map.delete(key);
}
