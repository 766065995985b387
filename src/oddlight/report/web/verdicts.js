// Giving verdicts and notes. A key always acts on the object that is on the screen.

const VERDICTS = [
  { name: "outlier", key: "o", colour: "#0b8a5f" },
  { name: "wrong class", key: "w", colour: "#3556c9" },
  { name: "nothing special", key: "n", colour: "#6b7486" },
  { name: "bogus", key: "b", colour: "#c92a2a" },
];
const GLANCE_MS = 600; // nobody has read the next object this soon after a verdict
const KEPT_UNDOS = 1000;

// `saved` is the server's history. The rest include the changes that wait to be sent.
const verdicts = { saved: [], bins: [], revision: null, history: [], standing: [], latest: new Map() };
const typing = { target: null, interrupted: false };
let lastVerdict = null;
const drafts = stored("drafts", []), givenHere = stored("given", []);

function takeVerdicts({ entries, bins, revision }) {
  Object.assign(verdicts, { saved: entries, bins, revision });
}

function showVerdictChanges() {
  const waiting = outbox.read().map(({ body }) => body), saved = new Set(verdicts.saved.map(({ id }) => id));
  const unsaved = waiting.filter(({ id }) => id && !saved.has(id)).map((entry) => ({ ...entry, unsaved: true }));
  const history = [...verdicts.saved, ...unsaved].filter(({ id }) => !waiting.some(({ undoes }) => undoes === id));
  const pair = (entry) => JSON.stringify([entry.object_id, entry.who]);
  const last = new Map(history.map((entry) => [pair(entry), entry]));
  const standing = history.filter((entry) => last.get(pair(entry)) === entry);
  Object.assign(verdicts, { history, standing, latest: new Map(standing.map((entry) => [entry.object_id, entry])) });
  showCounts();
  showWaiting();
  retagList();
  showObjectVerdicts();
  if (here().view === "verdicts" && $("view-verdicts").history !== JSON.stringify(history)) showVerdicts($("view-verdicts"));
}

function tagOf({ verdict, unsaved }) {
  const { colour } = VERDICTS.find(({ name }) => name === verdict);
  return h(`span.tag.verdict.${unsaved ? "unsaved" : ""}`, { style: { "--verdict": colour } }, verdict);
}

const verdictTag = (id) => verdicts.latest.has(id) ? tagOf(verdicts.latest.get(id)) : null;
const reviewer = () => localStorage.getItem("oddlight-reviewer");
const localTime = (when) => new Date(when).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const ownVerdict = (id) => verdicts.standing.find((entry) => entry.object_id === id && entry.who === reviewer());
const noteOn = (id) => new Map(drafts.read()).get(id) ?? ownVerdict(id)?.note ?? "";

function setDraft(id, note) {
  drafts.update((all) => [...all.filter(([other]) => other !== id), ...(note === null ? [] : [[id, note]])]);
}

function setUpVerdictBar() {
  fill($("verdict-bar"),
    VERDICTS.map(({ name, key, colour }) => h("button.give",
      { onclick: () => judge(name), style: { "--verdict": colour }, value: name },
      h("kbd", key.toUpperCase()), " ", capitalised(name))),
    h("input", {
      id: "note", ariaLabel: "Note", maxLength: 10000, onfocus: startNote, onblur: finishNote,
      oninput: () => setDraft(typing.target, $("note").value),
      onkeydown: ({ key, isComposing }) => {
        if (key !== "Enter" || isComposing) return;
        $("note").blur();
        if (typing.interrupted) moveOn(lastVerdict = { id: typing.target, at: -Infinity, moving: true });
      },
    }),
    h("button", { id: "undo", onclick: undo }, h("kbd", "U"), " Undo"),
    h("button.clip", { id: "who", title: "Change the name that is saved with your verdicts", onclick: askName }),
  ).hidden = false;
  drafts.read().forEach(([id]) => saveNote(id)); // typed just before the page closed
}

/** Ask who is reviewing in this browser. Resolves to whether a name is known. */
function askName() {
  const dialog = $("name-dialog"), { who } = dialog.querySelector("form").elements;
  who.value = reviewer() ?? (connection.reviewers.includes(overview.reviewer) ? "" : overview.reviewer ?? "");
  dialog.showModal();
  who.select();
  return new Promise((resolve) => {
    dialog.onsubmit = () => {
      localStorage.setItem("oddlight-reviewer", who.value.trim().toWellFormed());
      showObjectVerdicts();
      resolve(true);
    };
    dialog.oncancel = () => resolve(false);
  });
}

function showObjectVerdicts() {
  const id = shown.row?.object_id, given = verdicts.standing.filter((entry) => entry.object_id === id);
  const line = (entry) => h("div.facts",
    h("span", tagOf(entry), ` ${entry.who}, ${entry.unsaved ? "not saved yet" : localTime(entry.when)}`), h("b", entry.note));
  if (shown.row) fill($("given"), viewerTag(id), given.map(line));
  if (!source.live || $("verdict-bar").hidden) return;
  $("who").textContent = reviewer() ?? "Your name";
  for (const button of document.querySelectorAll(".give")) {
    button.disabled = !shown.row;
    button.classList.toggle("on", button.value === ownVerdict(id)?.verdict);
  }
  if (document.activeElement === $("note")) return;
  Object.assign($("note"), { value: noteOn(id), disabled: !shown.row, placeholder: `Note (T) on ${id ?? "an object"}` });
}

/** List what is not on disk yet: changes for the server, and notes that have no verdict. */
function showWaiting() {
  const changes = outbox.read(), notes = drafts.read().filter(([id]) => !ownVerdict(id));
  const items = (parts) => parts.slice(-8).map((part, index) => [index > 0 && "; ", part]);
  fill($("waiting"),
    changes.length > 0 && h(`p.${connection.online ? "delayed" : ""}`, h("b", `${plural(changes.length, "change")} waiting to be saved: `),
      items(changes.map(({ text }) => text))),
    notes.length > 0 && h("p", h("b", `${plural(notes.length, "note")} kept in this browser until you give a verdict: `),
      items(notes.map(([id]) => objectLink(id)))));
}

function record(id, verdict, text) {
  const body = { id: newId(), object_id: id, verdict, note: noteOn(id).toWellFormed(), who: reviewer() };
  givenHere.update((ids) => [...ids.slice(-KEPT_UNDOS), body.id]);
  setDraft(id, null);
  return queue({ path: "verdicts", body, text, done: `Saved: ${text}` });
}

async function judge(verdict) {
  const id = shown.row?.object_id;
  if (id === undefined || !(reviewer() || await askName())) return;
  lastVerdict = { id, at: performance.now(), moving: true };
  record(id, verdict, `${id} is ${verdict}`);
  await moveOn(lastVerdict);
}

/** Go to the next object that is free, unless the reviewer does something else first. */
async function moveOn(given) {
  const wanted = () => given === lastVerdict && here().object === given.id;
  await sync();
  await reloadList({ fromTop: list.learned });
  const next = wanted() ? await nextToJudge() : null;
  if (wanted()) await go({ object: next });
  given.moving = false;
}

/** A note that is begun right after a verdict is about the object just judged. */
function startNote() {
  typing.interrupted = Boolean(lastVerdict) && (lastVerdict.moving || performance.now() - lastVerdict.at < GLANCE_MS);
  typing.target = typing.interrupted ? lastVerdict.id : here().object;
  lastVerdict = null;
  Object.assign($("note"), { value: noteOn(typing.target), placeholder: `Note on ${typing.target}` });
  go({ object: typing.target });
}

function finishNote() {
  saveNote(typing.target);
  showWaiting();
}

function saveNote(id) {
  const own = ownVerdict(id);
  if (noteOn(id) === (own?.note ?? "")) setDraft(id, null);
  else if (own) record(id, own.verdict, `the note on ${id}`);
}

/** Take back the last change made in this browser or under this name. */
async function undo() {
  const ids = new Set(givenHere.read());
  const last = verdicts.history.findLast((entry) => ids.has(entry.id) || entry.who === reviewer());
  if (!last) return toast("Nothing to undo");
  const { object_id: id, verdict, note, who } = last;
  const before = verdicts.history.findLast((entry) => entry !== last && entry.object_id === id && entry.who === who);
  let done = `Undone: ${id} was ${verdict}`;
  if (before?.verdict === verdict) done = `${before.note === note ? "Repeat" : "Note"} taken back: ${id} is still ${verdict}`;
  else if (before) done = `Undone: ${id} is ${before.verdict} again`;
  else if (note) setDraft(id, note);
  lastVerdict = null;
  const sent = queue({ path: "undo", body: { undoes: last.id }, text: `an undo on ${id}`, done });
  await Promise.all([go({ object: id }), sent]);
  await reloadList();
}
