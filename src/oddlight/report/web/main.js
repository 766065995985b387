// Starting up, moving between views, and the keyboard.

const VIEWS = {
  objects: { label: "Candidates", show: () => drawThumbnails($("view-objects")) },
  classes: { label: "By class", show: showClasses },
  map: { label: "Map", show: showMap },
  verdicts: { label: "Verdicts", show: showVerdicts },
  run: { label: "Summary", show: showRun },
};
let currentView;

function showView(name) {
  const changed = name !== currentView;
  currentView = name;
  const hash = `#${new URLSearchParams(name === "objects" && shown.id !== null ? { object: shown.id } : { view: name })}`;
  if (hash !== location.hash) history[location.hash ? "pushState" : "replaceState"](null, "", hash);
  if (!changed) return;
  const offered = Object.keys(VIEWS).filter((view) => view !== "verdicts" || source.live || verdicts.entries.length);
  const open = (view) => view === "objects" && shown.id === null && list.rows.length ? step(1) : showView(view);
  fill($("views"), offered.map((view) => h(`button.${view === name ? "on" : ""}`, { onclick: () => open(view) }, VIEWS[view].label)));
  for (const view of Object.keys(VIEWS)) $(`view-${view}`).hidden = view !== name;
  VIEWS[name].show($(`view-${name}`));
}

function showHeadline() {
  const { scored, flagged } = overview.counts;
  fill($("headline"), h("b", count(scored)), " scored · ", h("b", count(flagged)), ` flagged (${byChance()} by chance alone)`,
    verdicts.latest.size > 0 && [" · ", h("b", count(verdicts.latest.size)), " judged"]);
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1)), view = wanted.get("view");
  if (wanted.has("object")) return openObject(wanted.get("object"));
  if (view !== "objects" && Object.hasOwn(VIEWS, view)) return showView(view);
  return list.rows.length ? openObject(list.rows[0].object_id) : showView("run");
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || currentView !== "objects") return;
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

let reconnecting;

/** Say what went wrong. After losing the server, keep asking until it is back. */
function onFailure(event) {
  const { reason } = event;
  if (reason instanceof Unreachable) event.preventDefault();
  const unsaved = $("alert").textContent.startsWith("Not saved");
  if (!(unsaved && reconnecting)) warn(reason?.message ?? String(reason));
  if (!(reason instanceof Unreachable) || reconnecting) return;
  reconnecting = setInterval(async () => {
    const answer = await source.verdicts().catch((error) => error);
    if (answer instanceof Unreachable) return;
    reconnecting = clearInterval(reconnecting);
    if (answer instanceof Error) return warn(answer.message);
    takeVerdicts(answer);
    showHeadline();
    const lost = $("alert").textContent.startsWith("Not saved");
    await loadList({ keepPlace: true });
    if (shown.id !== null && !shown.ready) await openObject(shown.id);
    warn(lost && !ownVerdict() ? "The server is back. Give your last verdict again: it was not saved." : null);
  }, 1000);
}

async function start() {
  addEventListener("unhandledrejection", onFailure);
  overview = await source.overview();
  takeVerdicts(await source.verdicts());
  showHeadline();
  setUpList();
  if (source.live) setUpVerdictBar();
  addEventListener("keydown", onKey);
  addEventListener("resize", () => redrawThumbnails(document.body));
  addEventListener("popstate", followAddress);
  await loadList();
  await followAddress();
}

start();
