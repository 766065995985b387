// Giving verdicts, and the page that sums them up.

const VERDICTS = [
  { name: "outlier", key: "o", colour: "#0b8a5f" },
  { name: "wrong class", key: "w", colour: "#3556c9" },
  { name: "nothing special", key: "n", colour: "#6b7486" },
  { name: "bogus", key: "b", colour: "#c92a2a" },
];
const verdicts = { entries: [], bins: [], latest: new Map(), givenHere: [], busy: false, drafts: new Map() };

function takeVerdicts({ entries, bins }) {
  Object.assign(verdicts, { entries, bins, latest: new Map(entries.map((entry) => [entry.object_id, entry])) });
}

function tagOf(verdict) {
  const { colour } = VERDICTS.find(({ name }) => name === verdict);
  return h("span.tag.verdict", { style: { "--verdict": colour } }, verdict);
}

const verdictTag = (id) => verdicts.latest.has(id) ? tagOf(verdicts.latest.get(id).verdict) : null;
const reviewer = () => $("who").value.trim() || overview.reviewer;
const localTime = (when) => new Date(when).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function setUpVerdictBar() {
  const leave = (event) => ["Enter", "Escape"].includes(event.key) && event.target.blur();
  fill($("verdict-bar"),
    VERDICTS.map(({ name, key, colour }) => h("button.give",
      { onclick: () => judge(name), style: { "--verdict": colour }, value: name },
      h("kbd", key.toUpperCase()), " ", capitalised(name))),
    h("input", {
      id: "note", placeholder: "Note (T), saved with the verdict", ariaLabel: "Note", maxLength: 10000,
      oninput: () => verdicts.drafts.set(shown.id, $("note").value),
      onkeydown: (event) => { if (event.key === "Enter") amendNote(); leave(event); },
    }),
    h("button", { id: "undo", onclick: undo }, h("kbd", "U"), " Undo"),
    h("input", {
      id: "who", title: "Your name, saved with each verdict", ariaLabel: "Your name", maxLength: 200,
      value: localStorage.getItem("oddlight-reviewer") ?? overview.reviewer, onkeydown: leave,
      onchange: () => { localStorage.setItem("oddlight-reviewer", reviewer()); showOwnVerdict(); },
    }),
  ).hidden = false;
}

const ownVerdict = () => verdicts.entries.find((entry) => entry.object_id === shown.id && entry.who === reviewer());

function showOwnVerdict() {
  if (!shown.ready) return;
  const given = verdicts.entries.filter((entry) => entry.object_id === shown.id);
  fill($("given"), given.map((entry) => h("div.facts",
    h("span", tagOf(entry.verdict), ` ${entry.who}, ${localTime(entry.when)}`), h("b", entry.note))));
  if (!source.live) return;
  const own = ownVerdict();
  $("note").value = verdicts.drafts.get(shown.id) ?? own?.note ?? "";
  document.querySelectorAll(".give").forEach((button) => button.classList.toggle("on", button.value === own?.verdict));
}

function confirmSaved(message) {
  warn(null);
  $("saved")?.remove();
  document.body.append(h("div.clip", { id: "saved", role: "status" }, message));
}

/** Keys are ignored while a change is under way, so none lands on an object not yet seen. */
async function exclusively(change) {
  if (verdicts.busy) return;
  verdicts.busy = true;
  $("verdict-bar").classList.add("busy");
  try {
    await change();
  } finally {
    verdicts.busy = false;
    $("verdict-bar").classList.remove("busy");
  }
}

async function save(id, verdict) {
  const note = verdicts.drafts.get(id) ?? null;
  takeVerdicts(await source.judge({ object_id: id, verdict, note, who: reviewer() }).catch((error) => {
    error.message = `Not saved. ${error.message}`;
    throw error;
  }));
  verdicts.drafts.delete(id);
  verdicts.givenHere.push(id);
  confirmSaved(`Saved: ${id} is ${verdict}`);
  showHeadline();
}

const amendNote = () => exclusively(async () => {
  if (!shown.ready || !ownVerdict() || !verdicts.drafts.has(shown.id)) return;
  await save(shown.id, ownVerdict().verdict);
  showOwnVerdict();
});

const judge = (verdict) => exclusively(async () => {
  if (!shown.ready) return;
  const id = shown.id, place = list.rows.findIndex((row) => row.object_id === id);
  await save(id, verdict);
  showOwnVerdict();
  const byRank = listQuery().order === "rank";
  await loadList({ keepPlace: byRank });
  const open = (row) => !verdicts.latest.has(row.object_id);
  const next = list.rows.slice(byRank ? Math.max(place, 0) : 0).find(open);
  if (next && shown.id === id) await openObject(next.object_id);
});

const undo = () => exclusively(async () => {
  const answer = await source.undo({ object_id: verdicts.givenHere.at(-1) ?? null, who: reviewer() });
  verdicts.givenHere.pop();
  takeVerdicts(answer);
  showHeadline();
  if (!answer.undone) return confirmSaved("Nothing to undo");
  const { object_id: id, verdict, note } = answer.undone;
  if (note && !verdicts.latest.has(id)) verdicts.drafts.set(id, note);
  confirmSaved(`Undone: ${id} was ${verdict}`);
  await loadList({ keepPlace: true });
  await openObject(id);
});

async function showVerdicts(page) {
  takeVerdicts(await source.verdicts());
  const { entries, bins } = verdicts, chart = h("div.plot");
  clearPlots(page);
  if (!entries.length) return fill(page, h("p.empty", "No verdicts yet. Open a candidate and press O, W, N or B."));
  const tally = ({ name, colour }) => h("div.card.soft",
    h("b", { style: { color: colour } }, count([...verdicts.latest.values()].filter((entry) => entry.verdict === name).length)), name);
  const row = (entry) => [
    entry.rank ? objectLink(entry.object_id) : entry.object_id, entry.rank ? count(entry.rank) : "not in this run",
    tagOf(entry.verdict), entry.note, entry.who, localTime(entry.when),
  ];
  const download = source.live && h("a", { href: source.address("verdicts.csv"), download: "verdicts.csv" }, "Export CSV");
  fill(page, h("div.figures", VERDICTS.map(tally)),
    card("Verdicts against rank", { hint: "each object's latest verdict" }, chart),
    card(plural(entries.length, "verdict"), { controls: download },
      table(["Object", "Rank", "Verdict", "Note", "Who", "When"], entries.slice(-2000).reverse().map(row))));
  const share = (bin, index) => bin.counts[index] / bin.counts.reduce((a, b) => a + b);
  plot(chart, VERDICTS.map(({ name, colour }, index) => ({
    type: "bar", name, marker: { color: colour }, x: bins.map((bin) => `${count(bin.from)}–${count(bin.to)}`),
    y: bins.map((bin) => share(bin, index)), customdata: bins.map((bin) => bin.counts[index]),
    hovertemplate: "%{customdata} (%{y:.0%})",
  })), { barmode: "stack", xaxis: axis("Rank", { type: "category" }), yaxis: axis("Share", { tickformat: ".0%" }) });
}
