// The ranked list and its filters.

const PAGE = 60;
const LIST_NAMES = { candidates: "Candidates", set_apart: "Set apart", out_of_scope: "Out of scope" };
const LIST_MEANINGS = {
  set_apart: "A data problem explains why these look strange.",
  out_of_scope: "The model was not made for objects like these.",
};
const list = { name: "candidates", rows: [], total: 0, requests: 0, loading: false };

function listQuery() {
  return { ...Object.fromEntries(new FormData($("filters"))), list: list.name };
}

function setUpList() {
  const menu = (name, options, wide = "") => h(`select.${wide}`, { name, ariaLabel: name },
    options.map(([value, label = value]) => h("option", { value }, label)));
  fill($("more-filters"),
    menu("branch", [["", "Any branch"], ...overview.branches.map((name) => [name])]),
    menu("class", [["", "Any class"], ...overview.classes.map(({ name }) => [name])]),
    menu("concern", [["", "With or without concerns"], ["none", "No concern"], ["any", "Any concern"],
      ...overview.concerns.map(([kind, n]) => [kind, `${kind.slice(0, 70)} (${count(n)})`])], "wide"),
    source.live && [
      menu("verdict", [["none", "Not yet judged"], ["", "Judged or not"], ["any", "Any verdict"],
        ...VERDICTS.map(({ name }) => [name, capitalised(name)])]),
      menu("order", [["learned", "Learned order"], ["rank", "Fixed rank"]]),
      h("input.wide", { name: "where", defaultValue: overview.cuts.join(", "), ariaLabel: "Feature ranges",
        placeholder: "Ranges, as in 0.2 < period < 1, n_points > 20" }),
    ]);
  $("toggle-filters").onclick = () => {
    $("more-filters").hidden = !$("more-filters").hidden;
    $("toggle-filters").ariaExpanded = !$("more-filters").hidden;
    $("toggle-filters").classList.toggle("on", !$("more-filters").hidden);
  };
  let typing;
  $("filters").oninput = () => { clearTimeout(typing); typing = setTimeout(loadList, 200); };
  $("filters").onsubmit = (event) => event.preventDefault();
  $("filters").onkeydown = async (event) => {
    if (event.key !== "Enter" || event.target.tagName !== "INPUT") return;
    event.target.blur();
    clearTimeout(typing);
    await loadAndOpenFirst();
  };
  $("filters").onchange = (event) => event.target.tagName === "SELECT" && event.target.blur();
  $("rows").onscroll = ({ target }) => {
    if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extendList();
  };
  list.name = Object.keys(LIST_NAMES).find((name) => overview.lists[name]) ?? "candidates";
}

async function loadAndOpenFirst() {
  await loadList();
  if (list.rows.length) await openObject(list.rows[0].object_id);
}

async function loadList({ keepPlace = false } = {}) {
  const request = ++list.requests, query = listQuery();
  const tab = (name) => h(`button.${name === list.name ? "on" : ""}`,
    { onclick: () => { list.name = name; loadAndOpenFirst(); } },
    LIST_NAMES[name], h("small", overview.lists[name].toLocaleString("en-US", { notation: overview.lists[name] > 9999 ? "compact" : "standard" })));
  fill($("lists"), Object.keys(LIST_NAMES).filter((name) => name !== "out_of_scope" || overview.lists[name]).map(tab));
  try {
    const limit = keepPlace ? Math.min(Math.max(list.rows.length, PAGE), 1000) : PAGE;
    const answer = await source.list({ ...query, offset: 0, limit });
    if (request !== list.requests) return;
    Object.assign(list, { rows: answer.rows, total: answer.total });
    fill($("rows"), list.rows.map(listRow), !list.total && h("li.empty", "No objects here."));
    fill($("list-status"), describeList(query, answer)).className = "";
    if (!keepPlace) $("rows").scrollTop = 0;
    drawThumbnails($("rows"));
  } catch (error) {
    if (error instanceof Unreachable) throw error;
    if (request === list.requests) fill($("list-status"), error.message).className = "wrong";
  }
}

function describeList(query, { total, learned_from: learned }) {
  const partial = !source.live && source.data.rows.length < overview.counts.scored;
  const cuts = source.live ? query.where : list.name === "candidates" && overview.cuts.join(", ");
  return [
    query.verdict === "none" && !query.search.trim() ? `${count(total)} to judge` : plural(total, "object"),
    query.search.trim() && " from all lists",
    partial && " in this report",
    cuts && ` with ${cuts}`,
    learned ? `, in an order learned from ${plural(learned, "verdict")}. ` : ", by rank. ",
    LIST_MEANINGS[list.name],
  ].filter(Boolean).join("");
}

async function extendList() {
  if (list.loading || list.rows.length >= list.total) return;
  const request = list.requests;
  list.loading = true;
  const { rows } = await source.list({ ...listQuery(), offset: list.rows.length, limit: PAGE })
    .finally(() => { list.loading = false; });
  if (request !== list.requests) return;
  const shown = new Set(list.rows.map((row) => row.object_id));
  const fresh = rows.filter((row) => !shown.has(row.object_id));
  list.rows.push(...fresh);
  $("rows").append(...fresh.map(listRow));
  drawThumbnails($("rows"));
}

const scoreOf = (row) => h(`span.score.${row.flagged ? "flagged" : ""}`, { title: "Score" }, row.score.toFixed(2));

function listRow(row) {
  const id = row.object_id;
  return h(`li.row.${id === shown.id ? "on" : ""}`, { onclick: () => openObject(id), objectId: id },
    h("span.rank", { title: "Fixed rank" }, count(row.rank)),
    h("div", h("div.id.clip", { title: id }, id),
      h("div.line", scoreOf(row), h("span.clip", row.class), plantedTag(id), verdictTag(id),
        row.concerns.length > 0 && h("span.tag.concern", { title: row.concerns.join("\n") }, "!"))),
    thumbnail(id));
}

function plantedTag(id) {
  const planted = overview.planted.find(([other]) => other === id);
  return planted && h("span.tag.clip", { title: `Planted by the simulator: ${planted[1]}` }, `✦ ${planted[1]}`);
}

function markShownRow() {
  for (const row of $("rows").children) {
    row.classList.toggle("on", row.objectId === shown.id);
    if (row.objectId === shown.id) row.scrollIntoView({ block: "nearest" });
  }
}

async function step(direction) {
  const place = list.rows.findIndex((row) => row.object_id === shown.id) + direction;
  if (place >= list.rows.length) await extendList();
  const row = list.rows[Math.max(place, 0)];
  if (row) await openObject(row.object_id);
}
