// A reader's marks with their sides, lengths, boxes, judged outlines and ratio. Each edit returns a new read.
// The other end is uqcxr/review/observations.py.

export const EMPTY_READ = { marks: {}, sides: {}, lengths: [], boxes: [], outlines: [], ratio: null };

export const isSeen = (mark) => mark === "present" || mark === "unsure";

const keeping = (object, isKept) => Object.fromEntries(Object.entries(object).filter(isKept));

/** Set marks; null takes one away. A finding that is not seen can have no side, box or accepted outline. */
export function marked(read, changes) {
  const marks = keeping({ ...read.marks, ...changes }, ([, mark]) => mark);
  return {
    ...read,
    marks,
    sides: keeping(read.sides, ([finding]) => isSeen(marks[finding])),
    boxes: read.boxes.filter(({ finding }) => isSeen(marks[finding])),
    outlines: read.outlines.filter(({ finding, accepted }) => !accepted || isSeen(marks[finding])),
  };
}

/** To say where a finding is, is to say that it is there. */
const seen = (read, finding) => (isSeen(read.marks[finding]) ? read : marked(read, { [finding]: "present" }));

const withSide = (read, finding, side) => ({
  ...read,
  sides: keeping({ ...read.sides, [finding]: side }, ([, each]) => each),
});

/** The side that it already has is taken away. */
export const sided = (read, finding, side) =>
  withSide(seen(read, finding), finding, read.sides[finding] === side ? null : side);

export const boxed = (read, finding, box) => ({ ...seen(read, finding), boxes: [...read.boxes, { finding, ...box }] });

/** Return true, false, or undefined for an outline that is not judged. */
export const judgement = (read, finding, region) =>
  read.outlines.find((each) => each.finding === finding && each.region === region)?.accepted;

/** The outline of one of the model's findings that a key would judge next, or -1. */
export const nextOutline = (read, { name, outlines }) =>
  outlines?.findIndex((_, region) => judgement(read, name, region) === undefined) ?? -1;

/** Accept, reject, or with undefined neither. The side follows the accepted outlines, unless the reader set it. */
export function judged(read, scored, region, accepted) {
  const finding = scored.name;
  const others = read.outlines.filter((each) => each.finding !== finding || each.region !== region);
  const outlines = accepted === undefined ? others : [...others, { finding, region, accepted }];
  const after = { ...(accepted ? seen(read, finding) : read), outlines };
  const isOwnSide = read.sides[finding] && read.sides[finding] !== acceptedSide(read, scored);
  return isOwnSide ? after : withSide(after, finding, acceptedSide(after, scored));
}

function acceptedSide(read, { name, outlines }) {
  const sides = new Set(outlines.filter((_, region) => judgement(read, name, region)).map(({ side }) => side));
  if (sides.has("right") && sides.has("left")) return "both";
  return sides.size === 1 ? [...sides][0] : null;
}

/** The same text for the same content, whatever the order of its keys. */
export const canonical = (value) =>
  JSON.stringify(value, (_, part) =>
    part?.constructor === Object ? Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)) : part,
  );

/** What a report could contradict. Marking further findings absent changes none of it. */
export const claims = ({ marks, sides, lengths, ratio }) =>
  canonical([keeping(marks, ([, mark]) => isSeen(mark)), sides, lengths, ratio]);

export const asSent = ({ marks, ...observations }) => ({ marks, observations });
