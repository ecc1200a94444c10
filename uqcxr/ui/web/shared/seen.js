// The films on which this browser has shown a reader the model's answer. No read of one is blind.
import { recall, remember } from "./preferences.js";

/** The browser's storage is small, and unsent verdicts need room in it. */
const MOST_FILMS = 20_000;

const seenBy = (reader) => recall(localStorage, `seen.${reader}`, []);

/** What was shown before anyone gave a name counts for every reader. */
export const hasSeen = (reader, film) => [reader, ""].some((each) => seenBy(each).includes(film));

export function noteSeen(reader, films) {
  const seen = seenBy(reader);
  const fresh = films.filter((film) => film && !seen.includes(film));
  if (fresh.length) remember(localStorage, `seen.${reader}`, [...seen, ...fresh].slice(-MOST_FILMS));
}

/** Note each of `films` once its element comes into view. Returns the observer, to be disconnected. */
export function noteSeenInView(readerNow, elements, films) {
  const sight = new IntersectionObserver((changes) => {
    const inView = changes.filter((it) => it.isIntersecting).map((it) => films[elements.indexOf(it.target)]);
    noteSeen(readerNow(), inView);
  });
  for (const element of elements) sight.observe(element);
  return sight;
}
