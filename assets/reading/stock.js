// The cases that the server has sent ahead of the reader: their sheets, models and films.
import { Viewer } from "../viewer/viewer.js";

export class Stock {
  sheets = {};
  /** Both by a case's stamp, so that neither can ever be shown under another patient's name. */
  models = new Map();
  films = new Map();

  get held() {
    return { modelsHeld: [...this.models.keys()], filmsHeld: [...this.films.keys()] };
  }

  /** Take an answer, and let go of all that it no longer names, except what is on screen. */
  take({ sheets, models, film, filmsWanted }, shownId) {
    const shown = this.sheets[shownId];
    this.sheets = { ...(shown && { [shownId]: shown }), ...sheets };
    for (const each of Object.entries(models)) this.models.set(...each);
    if (film) this.films.set(film.stamp, film);
    if (film?.payload) setTimeout(() => Viewer.prepare(film.payload));
    const stamps = Object.values(this.sheets).map((sheet) => sheet.stamp);
    keepOnly(this.models, stamps);
    keepOnly(this.films, [...filmsWanted, ...stamps]);
  }
}

function keepOnly(map, keys) {
  for (const key of map.keys()) if (!keys.includes(key)) map.delete(key);
}
