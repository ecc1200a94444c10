import assert from "node:assert/strict";
import { test } from "node:test";
import "./storage.js";
import { Draft } from "../../uqcxr/ui/web/reading/draft.js";
import { RequestError, Unavailable } from "../../uqcxr/ui/web/shared/client.js";
import { keyName } from "../../uqcxr/ui/web/shared/keys.js";
import { Outbox } from "../../uqcxr/ui/web/shared/outbox.js";
import { Poller } from "../../uqcxr/ui/web/shared/poller.js";
import { preferences, setFilters, setPreference } from "../../uqcxr/ui/web/shared/preferences.js";
import { Uploads } from "../../uqcxr/ui/web/shared/uploads.js";

test("a shortcut goes by its letter on a Latin layout, and by its place on any other", () => {
  const pressed = (key, code, shiftKey = false) => keyName({ key, code, shiftKey });
  assert.deepEqual(
    [pressed("к", "KeyR"), pressed("π", "KeyP"), pressed("لا", "KeyB"), pressed("Ф", "KeyA", true)],
    ["r", "p", "b", "a"],
  );
  assert.deepEqual([pressed("ю", "Period"), pressed("Б", "Comma", true), pressed("؟", "Slash", true)], [".", "<", "?"]);
  assert.deepEqual([pressed("a", "KeyQ"), pressed("ü", "BracketLeft"), pressed("Enter", "Enter")], ["a", "ü", "enter"]);
});

test("a search does not outlast the hiding of identities, nor a filter Read first", () => {
  setFilters({ search: "Doe", finding: "Mass", state: "unflagged" });
  setPreference("hideIdentities", true);
  setPreference("readFirst", true);
  assert.deepEqual(preferences().filters, { search: "", tier: "", finding: "", reason: "", state: "waiting" });
  setFilters({ search: "#12" });
  assert.equal(preferences().filters.search, "#12");
});

test("the outbox keeps what the server has not taken, and tells of what it refused or overruled", async () => {
  const outbox = new Outbox("here");
  for (const token of ["saved", "refused", "late", "waiting"]) outbox.add({ token, case_id: 7 });
  await assert.rejects(outbox.send(() => Promise.reject(new Unavailable())));
  assert.deepEqual(
    outbox.actions.map(({ token }) => token),
    ["saved", "refused", "late", "waiting"],
  );
  assert.deepEqual(new Outbox("elsewhere").actions, []);

  const outcomes = { saved: {}, refused: { refusal: "It is gone." }, late: { superseded: true } };
  await outbox.send(async () => ({ outcomes, deleted: [] }));
  assert.deepEqual(
    outbox.actions.map(({ token }) => token),
    ["waiting"],
  );
  const [refused, late, ...others] = new Outbox("here").notices;
  assert.equal(refused.text, "Your read of case 7 was not saved. It is gone.");
  assert.match(late.text, /arrived late/);
  assert.deepEqual(others, []);
});

test("a wrong clock is set right by the server's lag, and the time between two reads is kept", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: 1000 });
  const outbox = new Outbox("slow");
  outbox.add({ token: "a" });
  t.mock.timers.tick(500);
  outbox.add({ token: "b" });
  let times = [];
  await outbox.send(async ({ actions, sentAt }) => {
    if (sentAt < 90_000) return { outcomes: {}, deleted: [], lagMs: 90_000 - sentAt };
    times = actions.map(({ acted_at }) => acted_at.getTime());
    return { outcomes: { a: {}, b: {} }, deleted: [] };
  });
  assert.deepEqual([times, outbox.actions], [[89_500, 90_000], []]);
});

test("every reader's draft of a deleted case is erased", async () => {
  const drafts = () => [new Draft("here.Dr. A", "1-20"), new Draft("here.B", "1-20"), new Draft("here.B", "2-20")];
  for (const draft of drafts()) draft.set({ note: "Mrs Doe" });
  await new Outbox("here").send(async (sent) => ({ outcomes: {}, deleted: sent.drafts.filter((it) => it === "1-20") }));
  assert.deepEqual(
    drafts().map(({ note }) => note),
    ["", "", "Mrs Doe"],
  );
});

test("refreshes never overlap, and many requests during one make one more", async () => {
  const steps = [];
  const refresh = async () => {
    steps.push("start");
    await null;
    if (steps.length === 1) throw new Unavailable("Away.");
  };
  const poller = new Poller({ refresh, draw: () => steps.push(poller.trouble), idleMs: 1e6 });
  await Promise.all([poller.now(), poller.now(), poller.now()]);
  poller.close();
  assert.deepEqual(steps, ["start", "Away.", "start", null]);
});

const files = (...names) => names.map((name) => ({ name, file: new Blob([name]) }));
const uploadsTo = (server) => Object.assign(new Uploads(server), { retryMs: 0 });

test("a cut of any length loses no file, and a file is sent again under the same id", async () => {
  const sent = [];
  let downFor = 0;
  const probe = async () => {
    if (downFor-- > 0) throw new Unavailable();
  };
  const send = async (request) => {
    if (sent.push(request) === 2) downFor = 20;
    await probe();
  };
  const uploads = uploadsTo({ send, probe });
  await uploads.add(files("a", "b", "c"));
  assert.deepEqual(
    sent.map(({ name }) => name),
    ["a", "b", "b", "c"],
  );
  assert.equal(new Set(sent.map(({ uploadId }) => uploadId)).size, 3);
  assert.deepEqual(uploads.failures, []);
});

test("each file that cannot arrive is named with its reason, and holds no other back", async () => {
  const arrived = [];
  const send = async ({ name }) => {
    if (name !== "good") throw name === "refused" ? new RequestError("No room.") : new Unavailable();
    arrived.push(name);
  };
  const moved = { name: "moved", file: { slice: () => ({ arrayBuffer: () => Promise.reject(new Error()) }) } };
  const uploads = uploadsTo({ send, probe: async () => {} });
  await uploads.add([moved, ...files("refused", "cut", "good")]);
  assert.deepEqual(arrived, ["good"]);
  assert.deepEqual(uploads.failures, [
    { name: "moved", reason: "The file has moved, or cannot be opened." },
    { name: "refused", reason: "No room." },
    { name: "cut", reason: "The connection was cut each time that it was sent." },
  ]);
});
