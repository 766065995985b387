// The page of one object.

// `id` is the object asked for. `row` is that of the object on the screen, if a scored one is.
const shown = { id: null, row: null, partial: false, fold: null, highlight: null };
const KEPT_PAGES = 50;
const recentPages = new Map();

async function showObject(id) {
  shown.id = id;
  const object = await source.object(id).catch((error) => listedObject(id, error));
  if (!object.partial) recentPages.set(id, object);
  if (recentPages.size > KEPT_PAGES) recentPages.delete(recentPages.keys().next().value);
  if (shown.id !== id) return;
  if (!object.row) return showNotice(id, absence(object), object.partial);
  const neighbours = { normal: h("div.waiting"), similar: h("div.waiting") }, drawings = [];
  clearPlots($("object"));
  Object.assign(shown, { row: object.row, partial: object.partial, fold: null, highlight: null });
  fill($("object"), heading(object), notes(object), h("div.panels", panels(object, neighbours, drawings)));
  $("object").scrollTop = 0;
  showObjectVerdicts();
  whenSeen($("object"), () => drawings.forEach((draw) => draw()));
  if (object.brief) return;
  if (source.live && overview.has_curves) showCutouts(id, neighbours.normal.parentElement);
  showNeighbours(id, neighbours);
}

/** What the page has of an object already: enough to go on with while the server is away. */
function listedObject(id, { message }) {
  const row = list.rows.find((other) => other.object_id === id);
  return { row, curve: thumbnailCurves.get(id), brief: true, ...recentPages.get(id), partial: message };
}

function absence({ skipped, unsure, partial }) {
  if (skipped) return `This object was skipped, so it has no score: ${skipped}.`;
  if (unsure) return ["This report holds no object of this id. It has the top of each list and a sample of the rest; ",
    h("code", "oddlight review"), " shows every object in the run."];
  return partial ?? "This run has no object of this id.";
}

function showNotice(title, text, partial = false) {
  Object.assign(shown, { row: null, partial, fold: null, highlight: null });
  clearPlots($("object"));
  fill($("object"), h("div.notice", h("h1", title), h("p", text)));
  showObjectVerdicts();
}

/** Say why no object is open: the list is empty, or nothing in it is left to judge. */
function showNothingLeft() {
  shown.id = null;
  const waiting = list.rows.filter((row) => !verdicts.latest.has(row.object_id));
  const verdictsLink = link("", { view: "verdicts" }, "See the verdicts");
  if (waiting.length) showNotice("Nothing is free", "Others are looking at the last objects in this list.");
  else if (list.total > list.offset + list.rows.length) showNotice("Waiting for more", "The rest of the list is on the server.");
  else if (list.total || list.answer?.judged) showNotice("All judged", ["Every object in this list has a verdict. ", verdictsLink]);
  else showNotice("No objects", emptyList());
}

async function showNeighbours(id, places) {
  const found = await source.neighbours(id);
  if (shown.id !== id) return;
  const caption = (row) => verdictTag(row.object_id) ?? h("span.soft.clip", row.class);
  for (const [kind, place] of Object.entries(places)) {
    const content = found[kind].length ? gallery(found[kind], caption) : h("p.empty", "None in this run.");
    fill(place, content).className = "";
  }
  await drawThumbnails($("object"));
}

function heading({ row, curve, facts = {}, headline = row.headline }) {
  const fact = (before, value, ...after) => known(value) && h("span", before, h("b", value), after);
  const given = (value, format) => known(value) ? format(value) : null;
  const branch = overview.branches.length > 1 && row.branch ? ` · ${row.branch}` : "";
  return [
    h("div.title", h("h1", row.object_id), row.flagged && h("span.tag.flagged", "flagged"),
      LIST_MEANINGS[row.list] && h("span.tag.concern", LIST_NAMES[row.list].toLowerCase()),
      row.rising && h("span.tag.rising", "rising"), plantedTag(row.object_id), lookAlikes(row),
      h("span.spacer"), h("div.links", outwardLinks(row))),
    headline && h("p.headline", headline),
    h("div.facts",
      fact("rank ", count(row.rank)),
      fact("score ", row.score.toFixed(2), ` (p = ${number(row.p_value, 2)})`),
      fact(known(row.class_probability) ? "predicted class " : "compared with ", row.class,
        given(row.class_probability, (p) => ` ${percent(p)}`), branch),
      fact("your label ", row.label, row.label_agreement === "differs" && " (disagrees)"),
      fact("known as ", row.match_name, given(row.match_type, (type) => `, ${type}`), given(row.match_arcsec, (d) => `, ${d.toFixed(1)}″ away`)),
      fact("", given(facts.n_points, count), " points", given(facts.time_span, (days) => ` in ${number(days)} days`)),
      fact("peak ", given(curve ? curve.peak : facts.peak_mag, (mag) => mag.toFixed(1)), " mag"),
      fact("last seen ", given(row.last_mjd, calendarDate),
        given(row.last_mag, (mag) => [" at ", h("b", mag.toFixed(1)), ` ${row.last_band ?? "mag"}`]), row.rising === false && ", not rising"),
      hasPosition(row) && h("span", `RA ${row.ra.toFixed(5)}, Dec ${signed(row.dec)}`)),
  ];
}

function notes({ row, brief, partial }) {
  const more = partial ? `This is only part of the page. ${partial}`
    : ["A report holds the full pages of its leading objects only. To see this one's, run ", h("code", "oddlight review"), " on the run's folder."];
  return [
    row.unlike_type && h("p.note.remarkable", row.unlike_type),
    (row.concerns ?? []).map((concern) => h(`p.note.${row.list === "candidates" ? "mild" : ""}`, concern)),
    h("div", { id: "given" }),
    brief && h("p.soft.brief", more),
  ];
}

/** The cards, most telling first. */
function panels(object, neighbours, drawings) {
  const { curve, brief, reasons } = object;
  const drawable = hasPoints(curve) || hasPoints(curve, "flux"), periodic = hasPoints(curve) && curve.period;
  const timeCard = drawable && curveCard(object, { lead: !periodic, span: 7 }, drawings);
  const [foldCard, powerCard] = hasPoints(curve) ? periodCards(object, drawings) : [];
  const why = reasons && reasonCard(object), odds = !brief && probabilityCard(object);
  return [
    periodic ? sideBySide(foldCard, why) : sideBySide(timeCard, why),
    !brief && card("Nearest normal objects", { hint: "the closest of those that are not strange" }, neighbours.normal),
    periodic && sideBySide(timeCard, powerCard),
    contextCard(object),
    !brief && [card("Most similar objects", { hint: "strange or not", span: odds ? 9 : 12 }, neighbours.similar), odds],
    !periodic && foldCard,
    !brief && featureCard(object),
  ];
}

function sideBySide(left, right) {
  [[left, right ? 7 : 12], [right, left ? 5 : 12]].forEach(([element, span]) => element && element.style.setProperty("--span", span));
  return [left, right];
}

function reasonCard({ reasons, row }) {
  const line = (reason, index) => h("div.reason",
    { onpointerenter: () => shown.highlight?.(reason), onpointerleave: () => shown.highlight?.(null) },
    h("div", { title: reason.feature }, hasStretch(reason) && h("span.badge", index + 1), reason.sentence, " ",
      reason.contribution > 0 && h("small", { title: "What this adds to the score" }, `+${reason.contribution.toFixed(2)}`)),
    strip(reason));
  const hint = reasons.some(strip) && `the dot is this object; the bar, ${row.class ?? "normal objects"}`;
  return card(row.p_value < 0.1 ? "Why it stands out" : "What is least typical", { hint },
    reasons.length ? reasons.map(line) : h("p.empty", overview.explains ? "No feature raises its score." : "No reasons were kept for this object."));
}

/** Where a value lies in its class: the middle 90% and 50%, and the median. */
function strip({ value, typical, p05, p25, p75, p95 }) {
  if (![value, typical, p05, p25, p75, p95].every(known)) return null;
  const [low, high] = padded(extent([value, p05, p95]), 0.06, 1e-12);
  const at = (x) => `${(100 * (x - low)) / (high - low)}%`;
  const bar = (kind, from, to) => h(`i.${kind}`, { style: { left: at(from), width: at(low + to - from) } });
  const title = `This object: ${number(value)}\nMedian: ${number(typical)}\n`
    + `Middle half: ${number(p25)} to ${number(p75)}\nMiddle 90%: ${number(p05)} to ${number(p95)}`;
  return h("div.strip", { title }, h("i.axis"), bar("whisker", p05, p95), bar("box", p25, p75),
    h("i.median", { style: { left: at(typical) } }), h("i.value", { style: { left: at(value) } }));
}

/** What the alerts and the catalogue say of the object. */
function contextCard({ context = [] }) {
  const entry = ([name, value]) => {
    const { unit = "", description = "" } = overview.fields.find((field) => field.name === name) ?? {};
    const text = unit === "JD" ? calendarDate(value - 2400000.5) : `${typeof value === "number" ? number(value, 4) : value} ${unit}`;
    return h("div", h("dt", name, h("small", description)), h("dd", text));
  };
  return context.length > 0 && card("Context", { hint: "from the alerts and the catalogue" }, h("dl.context", context.map(entry)));
}

function probabilityCard({ probabilities }) {
  const bar = ([name, share]) => [
    h("span.clip", name), h("div", h("i", { style: { width: percent(share) } })), h("span.number", percent(share)),
  ];
  return probabilities.length > 1 && card("Class probabilities", { span: 3 }, h("div.bars", probabilities.map(bar)));
}

/** The alert's images go beside the nearest normal objects, which make room for them. */
async function showCutouts(id, neighbour) {
  const cutouts = await source.cutouts(id);
  if (!cutouts.length || !neighbour.isConnected) return;
  const figure = ([name, png]) => h("figure", h("img", { src: `data:image/png;base64,${png}`, alt: name }), name);
  neighbour.style.setProperty("--span", 8);
  neighbour.after(card("Latest alert", { span: 4 }, h("div.cutouts", cutouts.map(figure))));
  await redrawThumbnails(neighbour);
}

function featureCard({ features }) {
  const rows = () => overview.features.map(([name, unit, description], index) =>
    [name, features[index] ?? h("div.number.soft", "missing"), unit, h("span.soft", description)]);
  const body = h("div");
  return h("details.card", { ontoggle: () => fill(body, table(null, rows())) },
    h("summary", plural(overview.features.length, "feature")), body);
}
