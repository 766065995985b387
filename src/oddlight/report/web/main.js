// Starting up, following the address, and the keyboard.

// "list" differs from "objects" only on a narrow screen, which shows one of the two at a time.
const VIEWS = {
  objects: { label: "Candidates", show: showCandidates },
  list: { page: "objects", show: showCandidates },
  classes: { label: "By class", show: showClasses },
  map: { label: "Map", show: showMap },
  verdicts: { label: "Verdicts", show: showVerdicts },
  run: { label: "Summary", show: showRun },
};
const NARROW = matchMedia("(max-width: 720px)");
const pageOf = (view) => VIEWS[view].page ?? view;
const scrolled = new Map();
let currentView;

function showCandidates() {
  markShownRow();
  drawThumbnails($("view-objects"));
}

function showView(name) {
  if (currentView) scrolled.set(currentView, $(`view-${pageOf(currentView)}`).scrollTop);
  currentView = name;
  document.body.className = `view-${name}`;
  const offered = Object.keys(VIEWS).filter((view) => VIEWS[view].label && (view !== "verdicts" || source.live || verdicts.saved.length));
  fill($("views"), offered.map((view) =>
    link(view === pageOf(name) ? "on" : "", { view: view === "objects" && NARROW.matches ? "list" : view }, VIEWS[view].label)));
  const page = $(`view-${pageOf(name)}`);
  for (const view of document.querySelectorAll(".view")) view.hidden = view !== page;
  VIEWS[name].show(page);
  page.scrollTop = scrolled.get(name) ?? 0;
}

function showCounts() {
  const { scored, flagged } = overview.counts, passing = Object.values(overview.lists).reduce((a, b) => a + b);
  fill($("counts"), h("b", count(scored)), " scored · ", h("b", count(flagged)), ` flagged (${byChance()} by chance alone)`,
    overview.cuts.length > 0 && [" · ", h("b", count(passing)), " pass the cuts"],
    verdicts.latest.size > 0 && [" · ", h("b", count(verdicts.latest.size)), " judged"]);
}

/** Make the page show what the address says. */
async function followAddress() {
  const state = here(), address = addressOf({}), moved = state.object !== null && state.object !== shown.id;
  if (state.view !== currentView) showView(state.view);
  showFilters();
  if (moved) connection.movedAt = Date.now();
  if (moved && source.live) sync();
  const opening = moved && showObject(state.object);
  const listed = list.rows.some((row) => row.object_id === state.object);
  if (list.key !== JSON.stringify(listQuery()) || (moved ? !listed : state.object === null && list.offset)) {
    list.loading = loadList(moved ? { around: state.object } : {});
  } else if (list.answer) {
    drawList();
    markShownRow();
  }
  await Promise.all([opening, list.loading]);
  if (state.object === null && address === addressOf({})) await openFirst();
}

/** Open the head of the list. If a filter leaves this list empty, turn to one that it does not. */
async function openFirst() {
  const address = addressOf({}), other = Object.keys(LIST_NAMES).find((name) => list.answer?.totals[name]);
  if (!list.total && other && other !== here().list && here().concern) return go({ list: other }, { replace: true });
  const first = onlyUnjudged() ? await nextToJudge() : list.rows[0]?.object_id ?? (here().search.trim() || null);
  if (address !== addressOf({})) return;
  if (known(first)) await go({ object: first }, { replace: true });
  else showNothingLeft();
}

/** Catch up after an outage, or with a run that has grown. */
async function refresh() {
  const { written } = overview;
  overview = await source.overview();
  if (overview.written !== written) thumbnailCurves.clear();
  if (!$("more-filters").contains(document.activeElement)) fillFilters();
  showCounts();
  await reloadList();
  if (shown.partial) shown.id = null;
  await followAddress();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || !$("object").offsetParent || $("name-dialog").open) return;
  if (event.target.matches("input, select")) return event.key === "Escape" && event.target.blur();
  const moves = {
    arrowdown: () => step(1), j: () => step(1), arrowup: () => step(-1), k: () => step(-1),
    f: () => shown.fold?.(), "/": () => $("filters").search.focus(),
  };
  const changes = { u: undo, t: () => $("note").focus() };
  VERDICTS.forEach(({ name, key }, index) => { changes[key] = changes[index + 1] = () => judge(name); });
  const key = event.key.toLowerCase();
  const action = moves[key] ?? (source.live && !event.repeat && changes[key]);
  if (!action) return;
  event.preventDefault();
  action();
}

/** An outage is reported by `sync`, which also sees it end. */
function onFailure(event) {
  if (event.reason instanceof Unreachable) event.preventDefault();
  if (!(event.reason instanceof Unreachable && overview)) warn(event.reason?.message ?? String(event.reason));
}

/** Where an address that says little leads: to the list of its object, or to the first that has any. */
async function openingPlace() {
  const given = new URLSearchParams(location.hash.slice(1)), { object } = here();
  const filled = Object.keys(LIST_NAMES).find((name) => overview.lists[name]);
  if (!given.size) return { list: filled ?? null, view: !filled && !source.live ? "run" : NARROW.matches ? "list" : null };
  if (given.has("list") || object === null) return {};
  const { rows } = await source.list({ ...listQuery(DEFAULTS), search: object, offset: 0, limit: 1000 });
  return { list: rows.find((row) => row.object_id === object)?.list ?? null };
}

async function start() {
  addEventListener("unhandledrejection", onFailure);
  $("alert").onclick = () => warn(null);
  overview = await source.overview();
  if (source.live) Object.assign(DEFAULTS, { verdict: "none", where: overview.cuts.join(", ") });
  takeVerdicts(await source.verdicts());
  showVerdictChanges();
  setUpList();
  fill($("steps"), link("", { view: "list" }, "‹ List"), h("span.spacer"),
    h("button", { onclick: () => step(-1) }, "Previous"), h("button", { onclick: () => step(1) }, "Next"));
  if (source.live) {
    setUpVerdictBar();
    await sync();
    setInterval(sync, POLL_MS);
  }
  addEventListener("keydown", onKey);
  addEventListener("resize", () => redrawThumbnails(document.body));
  addEventListener("popstate", () => {
    if (here().view === "map" && currentView === "map") currentView = null; // its zoom may differ
    go({});
  });
  await go(await openingPlace(), { replace: true });
}

start();
