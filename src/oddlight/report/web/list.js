// The ranked list and its filters. It holds a window of rows, which grows as the reader scrolls.

const PAGE = 60;
const LIST_NAMES = { candidates: "Candidates", set_apart: "Set apart", out_of_scope: "Out of scope" };
const LIST_MEANINGS = {
  set_apart: "A data problem explains why these look strange.",
  out_of_scope: "The model was not made for objects like these.",
};
const CLEARED = { ...Object.fromEntries(FILTERS.map((name) => [name, null])), object: null };
// `learned`: the best object to judge is at the top. `reordered`: verdicts have changed the order.
const list = {
  key: null, answer: null, error: null, rows: [], offset: 0, total: 0, folded: 0, learned: false, reordered: false,
  requests: 0, loading: null, extending: null,
};

const listQuery = (state = here()) => Object.fromEntries([...FILTERS, "list", "order"].map((name) => [name, state[name]]));
const activeFilters = (state = here()) => FILTERS.filter((name) => name !== "search" && state[name] !== DEFAULTS[name]);
const onlyUnjudged = (state = here()) => state.verdict === "none" && !state.search.trim();

function setUpList() {
  const form = $("filters");
  $("toggle-filters").onclick = () => {
    $("more-filters").hidden = !$("more-filters").hidden;
    $("toggle-filters").ariaExpanded = !$("more-filters").hidden;
  };
  let pause;
  form.oninput = ({ target }) => {
    clearTimeout(pause);
    if (target.tagName === "INPUT") pause = setTimeout(() => go({ [target.name]: target.value }, { replace: true }), 200);
  };
  const apply = (control) => {
    clearTimeout(pause);
    control.blur();
    go({ [control.name]: control.value, object: null });
  };
  form.onchange = ({ target }) => { if (target.tagName === "SELECT") apply(target); };
  form.onkeydown = ({ key, target }) => { if (key === "Enter" && target.tagName === "INPUT") apply(target); };
  form.onsubmit = (event) => event.preventDefault();
  $("rows").onscroll = ({ target }) => {
    if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extendList(1);
    else if (target.scrollTop < target.clientHeight / 4) extendList(-1);
  };
  fillFilters();
}

function fillFilters() {
  const menu = (name, options, wide = "") => h(`select.${wide}`, { name, ariaLabel: name },
    options.map(([value, label = value]) => h("option", { value }, label)));
  fill($("more-filters"),
    menu("branch", [["", "Any branch"], ...overview.branches.map((name) => [name])]),
    menu("class", [["", "Any predicted class"], ...overview.classes.map(({ name }) => [name])]),
    overview.has_labels && menu("label", [["", "Whatever its label"], ["differs", "Label and predicted class disagree"],
      ["agrees", "Label and predicted class agree"], ["none", "No label"]], "wide"),
    menu("concern", [["", "With or without concerns"], ["none", "No concern"], ["any", "Any concern"],
      ...overview.concerns.filter(({ listed }) => listed).map(({ kind, title }) => [kind, title.slice(0, 70)])], "wide"),
    source.live && [
      menu("verdict", [["none", "Not yet judged"], ["", "Judged or not"], ["any", "Any verdict"],
        ...VERDICTS.map(({ name }) => [name, capitalised(name)])]),
      menu("order", [["learned", "Learned order"], ["rank", "Fixed rank"]]),
      h("input.wide", { name: "where", ariaLabel: "Cuts", placeholder: "Cuts, as in dec > -20, 0.2 < period < 1" }),
    ]);
  showFilters();
}

function showFilters() {
  const state = here(), active = activeFilters().length;
  for (const control of $("filters").elements) {
    if (control.name && control !== document.activeElement) control.value = state[control.name];
  }
  fill($("toggle-filters"), active ? `Filters (${active})` : "Filters").classList.toggle("on", active > 0);
}

/** Load the rows at the top, or `around` an object. */
async function loadList(window = {}) {
  const request = ++list.requests, query = listQuery();
  list.key = JSON.stringify(query);
  const answer = await source.list({ ...query, limit: PAGE, ...window }).catch((error) => error);
  if (request !== list.requests || answer instanceof Unreachable) return;
  list.error = answer instanceof Error && answer.message;
  if (list.error) return retagList();
  const { rows, offset, total, learned_from: learned } = answer;
  Object.assign(list, { rows, offset, total, answer, learned: onlyUnjudged() && query.order === "learned", reordered: learned > 0 });
  drawList();
  if (!window.offset && !window.limit) $("rows").scrollTop = 0;
  markShownRow();
}

function reloadList({ fromTop = false } = {}) {
  return loadList(fromTop ? {} : { offset: list.offset, limit: Math.min(Math.max(list.rows.length, PAGE), 1000) });
}

/** Rows that were judged since they were loaded have left the server's list of the unjudged. */
const leftTheList = () => onlyUnjudged() ? list.rows.filter((row) => verdicts.latest.has(row.object_id)).length : 0;

function extendList(direction) {
  const end = list.offset + list.rows.length, request = list.requests;
  if (direction > 0 ? end >= list.total : !list.offset) return null;
  const window = direction > 0 ? { offset: end - leftTheList(), limit: PAGE }
    : { offset: Math.max(list.offset - PAGE, 0), limit: Math.min(list.offset, PAGE) };
  return list.extending ??= source.list({ ...listQuery(), ...window }).then(({ rows }) => {
    if (request !== list.requests) return;
    const present = new Set(list.rows.map((row) => row.object_id)), { scrollTop, scrollHeight } = $("rows");
    const fresh = rows.filter((row) => !present.has(row.object_id));
    if (direction > 0) list.rows.push(...fresh);
    else Object.assign(list, { rows: [...fresh, ...list.rows], offset: window.offset });
    drawList();
    $("rows").scrollTop = scrollTop + (direction > 0 ? 0 : $("rows").scrollHeight - scrollHeight);
  }, ignoreOutage).finally(() => { list.extending = null; });
}

/** The rows on show. On the first page, look-alikes fold into the first of their group. */
function visibleRows() {
  const state = here(), heads = new Set();
  if (state.similar !== "folded" || state.like || state.search.trim()) return list.rows;
  return list.rows.filter((row, index) => {
    const group = row.like ?? row.object_id, first = !heads.has(group);
    heads.add(group);
    return first || list.offset + index >= PAGE || row.object_id === state.object;
  });
}

function drawList() {
  const state = here(), rows = visibleRows(), searching = Boolean(state.search.trim());
  const totals = source.live || searching || activeFilters().length ? list.answer.totals : overview.lists;
  const tab = (name) => link(name === state.list && !searching ? "on" : "", { list: name, object: null, search: null },
    LIST_NAMES[name], h("small", totals[name].toLocaleString("en-US", { notation: totals[name] > 9999 ? "compact" : "standard" })));
  fill($("lists"), Object.keys(LIST_NAMES).filter((name) => name !== "out_of_scope" || overview.lists[name]).map(tab));
  const drawn = new Map([...$("rows").children].map((item) => [item.row, item]));
  fill($("rows"), rows.map((row) => drawn.get(row) ?? listRow(row)), !list.total && h("li.empty", emptyList()));
  list.folded = list.rows.length - rows.length;
  retagList();
  drawThumbnails($("rows"));
}

function emptyList() {
  if (here().search.trim()) return "No id or known name contains that.";
  if (list.answer?.judged) return "All judged.";
  return activeFilters().length ? "No object passes the filters." : "No objects here.";
}

function describeList() {
  const state = here(), { total } = list, all = overview.lists[state.list];
  if (state.search.trim()) {
    const held = !source.live && source.rows.size < overview.counts.scored;
    return `${plural(total, "object")} found, in all lists and with no filter${held ? `, among the ${count(source.rows.size)} in this report` : ""}.`;
  }
  const held = source.live ? all : source.data.rows.filter((row) => row.list === state.list).length;
  const cuts = source.live ? state.where : overview.cuts.join(", "), filtered = activeFilters().length > 0;
  let size = onlyUnjudged() ? `${count(total - leftTheList())} to judge` : plural(total, "object");
  if (held < all) size = filtered ? `${size} among the ${count(held)} in this report` : `${count(held)} of ${count(all)} objects`;
  return [
    size, state.like && ` like ${state.like}`, cuts && ` with ${cuts}`,
    list.reordered ? `, in an order learned from ${plural(list.answer.learned_from, "verdict")}. ` : ", by rank. ",
    LIST_MEANINGS[state.list] && `${LIST_MEANINGS[state.list]} `, filtered && [link("", CLEARED, "Clear filters"), " "],
    list.folded > 0 && link("", { similar: "listed" }, `Unfold ${plural(list.folded, "look-alike")}`),
    state.similar !== "folded" && link("", { similar: null }, "Fold look-alikes"),
  ].filter(Boolean);
}

const scoreOf = (row) => h(`span.score.${row.flagged ? "flagged" : ""}`, { title: "Score" }, row.score.toFixed(2));

function listRow(row) {
  const id = row.object_id, line = row.list === "candidates" ? row.headline : row.concerns[0];
  return h("li.row", { row },
    objectLink(id, "entry",
      h("span.rank", { title: "Fixed rank" }, count(row.rank)),
      h("div", h("div.id.clip", { title: id }, id),
        h("div.line", scoreOf(row), h("span.clip", { title: "Predicted class" }, row.class), h("span.line.tags"))),
      thumbnail(id), line && h("p.headline", { title: line }, line)),
    !here().like && lookAlikes(row));
}

function lookAlikes({ object_id: id, like, n_like: size }) {
  const group = (leader, text) => link("more", { ...CLEARED, list: null, like: leader, object: id, view: NARROW.matches ? "list" : null }, text);
  return known(like) ? group(like, `One of a group like ${like}`) : size > 0 && group(id, `${count(size)} more like this`);
}

/** Bring up to date what verdicts and other reviewers change in the list. */
function retagList() {
  for (const { row, firstChild: entry } of $("rows").children) {
    if (!row) continue;
    const id = row.object_id;
    fill(entry.querySelector(".tags"), verdictTag(id) ?? viewerTag(id), plantedTag(id),
      row.label_agreement === "differs" && h("span.tag.clip", { title: `Labelled ${row.label}` }, `label ${row.label}`),
      row.rising && h("span.tag.rising", "rising"),
      row.match_name && h("span.tag", { title: `Known as ${row.match_name}` }, "known"),
      row.concerns?.length > 0 && row.list === "candidates" && h("span.tag", { title: row.concerns.join("\n") }, "note"));
  }
  fill($("list-status"), list.error || (list.answer && describeList())).className = list.error ? "wrong" : "";
}

function plantedTag(id) {
  const planted = overview.planted.find(([other]) => other === id);
  return planted && h("span.tag.clip", { title: `Planted by the simulator: ${planted[1]}` }, `✦ ${planted[1]}`);
}

function markShownRow() {
  const { object } = here();
  for (const item of $("rows").children) {
    if (item.classList.toggle("on", item.row?.object_id === object)) item.scrollIntoView({ block: "nearest" });
  }
}

/** The rows after the open object, or before it, nearest first. It need not be in the list. */
function rowsBeyond(direction) {
  const rows = visibleRows(), place = rows.findIndex((row) => row.object_id === here().object);
  const byRank = shown.row && !list.reordered;
  const after = place >= 0 ? place + 1 : byRank ? rows.filter((row) => row.rank < shown.row.rank).length : 0;
  return direction > 0 ? rows.slice(after) : rows.slice(0, place >= 0 ? place : after).reverse();
}

async function step(direction) {
  lastVerdict = null;
  await list.loading;
  if (!rowsBeyond(direction).length) await extendList(direction);
  const [row] = rowsBeyond(direction);
  if (row) await go({ object: row.object_id });
}

/** The next object that nobody has judged or is looking at, if there is one. */
async function nextToJudge() {
  const open = (rows) => rows.map((row) => row.object_id).filter((id) => !verdicts.latest.has(id));
  const ahead = () => open(list.learned ? visibleRows() : rowsBeyond(1));
  for (let size = -1; ahead().length < PAGE / 6 && size < list.rows.length; await extendList(1)) size = list.rows.length;
  if (!ahead().length && list.offset) await loadList();
  return claim([...new Set([...ahead(), ...open(list.rows)])].slice(0, PAGE));
}
