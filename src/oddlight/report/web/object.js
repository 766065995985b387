// The page of one object.

// `id` is the object asked for; `ready` says that it is the one on the screen.
const shown = { id: null, ready: false, fold: null };

async function openObject(id) {
  Object.assign(shown, { id, ready: false });
  showView("objects");
  markShownRow();
  const object = await source.object(id);
  if (shown.id !== id) return;
  const neighbours = { normal: h("div.waiting"), similar: h("div.waiting") };
  const drawings = [];
  clearPlots($("object"));
  fill($("object"), heading(object), notes(object), h("div.panels", panels(object, neighbours, drawings)));
  $("object").scrollTop = 0;
  shown.ready = true;
  if (!reconnecting) warn(null);
  showOwnVerdict();
  drawings.forEach((draw) => draw());
  if (source.live && overview.has_cutouts) showCutouts(id, neighbours.normal.parentElement);
  if (!object.brief) showNeighbours(id, neighbours);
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

function heading({ row, facts = {} }) {
  const fact = (before, value, after = "") =>
    value !== null && value !== undefined && h("span", before, h("b", value), after);
  const known = (value, format) => typeof value === "number" ? format(value) : null;
  const branch = overview.branches.length > 1 && row.branch ? ` · ${row.branch}` : "";
  return [
    h("div.title", h("h1", row.object_id), row.flagged && h("span.tag.flagged", "flagged"),
      LIST_MEANINGS[row.list] && h("span.tag.concern", LIST_NAMES[row.list].toLowerCase()),
      plantedTag(row.object_id), h("span.spacer"), h("div.links", links(row))),
    h("div.facts",
      fact("rank ", known(row.rank, count)),
      fact("score ", known(row.score, (score) => score.toFixed(2)), known(row.p_value, (p) => ` (p = ${number(p, 2)})`)),
      fact("class ", row.class, [known(row.class_probability, (p) => ` ${percent(p)}`), branch]),
      fact("", known(facts.n_points, count), [" points", known(facts.time_span, (days) => ` in ${number(days)} days`)]),
      fact("peak ", known(facts.peak_mag, (mag) => mag.toFixed(1)), " mag"),
      hasPosition(row) && h("span", `RA ${row.ra.toFixed(5)}, Dec ${signed(row.dec)}`)),
  ];
}

const hasPosition = (row) => typeof row.ra === "number" && typeof row.dec === "number";
const signed = (degrees) => (degrees < 0 ? "" : "+") + degrees.toFixed(5);

function links(row) {
  if (overview.simulated) return [];
  const id = row.object_id, found = [];
  const link = (name, address, query) => found.push(h("a", {
    href: query ? `${address}?${new URLSearchParams(query)}` : address, target: "_blank", rel: "noopener noreferrer",
  }, name));
  if (/^ZTF\d\d[a-z]{7}$/.test(id)) {
    link("ALeRCE", `https://alerce.online/object/${id}`);
    link("Fink", `https://fink-portal.org/${id}`);
  } else if (/^\d{18}$/.test(id) && overview.from_alerts) {
    link("ALeRCE", `https://lsst.alerce.online/object/${id}`, { survey: "lsst" });
    link("Fink", `https://lsst.fink-portal.org/${id}`);
  }
  if (hasPosition(row)) {
    const [ra, dec] = [row.ra.toFixed(5), signed(row.dec)];
    link("SIMBAD", "https://simbad.cds.unistra.fr/simbad/sim-coo", { Coord: `${ra} ${dec}`, Radius: 10, "Radius.unit": "arcsec" });
    link("NED", "https://ned.ipac.caltech.edu/conesearch", {
      search_type: "Near Position Search", in_csys: "Equatorial", in_equinox: "J2000", coordinates: `${ra}d ${dec}d`, radius: 0.2,
    });
    link("TNS", "https://www.wis-tns.org/search", { ra, decl: dec, radius: 5, coords_unit: "arcsec" });
    link("VSX", "https://www.aavso.org/vsx/index.php", { view: "results.get", coords: `${ra} ${dec}`, format: "d", size: 10, unit: 3 });
  }
  return found;
}

function notes({ row, brief }) {
  return [
    row.concerns.map((concern) => h("p.note", concern)),
    h("div", { id: "given" }),
    brief && h("p.soft", "A report holds the full pages of its leading objects only. To see this one's, run ",
      h("code", "oddlight review"), " on the run's folder."),
  ];
}

/** The cards, most telling first. Plots are drawn later, by `drawings`, once they have a size. */
function panels(object, neighbours, drawings) {
  const { curve, brief, fits = [] } = object;
  const drawable = curve?.bands.some((band) => band.time.length), periodic = drawable && curve.period;
  shown.fold = null;
  const timeCard = drawable && curveCard(curve, fits, { lead: !periodic, span: brief ? 12 : 7 }, drawings);
  const [foldCard, powerCard] = drawable ? periodCards(object, drawings) : [];
  if (brief) return [foldCard, timeCard];
  const normal = card("Nearest normal objects", { hint: "the closest of those that are not strange" }, neighbours.normal);
  const odds = probabilityCard(object);
  const second = [periodic ? timeCard : foldCard, powerCard].filter(Boolean);
  if (second.length === 1) second[0].style.setProperty("--span", 12);
  return [
    periodic ? foldCard : timeCard, reasonCard(object, drawable ? 5 : 12), normal, second,
    card("Most similar objects", { hint: "strange or not", span: odds ? 9 : 12 }, neighbours.similar), odds,
    featureCard(object),
  ];
}

function curveCard(curve, fits, { lead, span }, drawings) {
  const element = h(`div.plot.${lead ? "lead" : ""}`);
  const drawn = curve.bands.reduce((sum, band) => sum + band.time.length, 0);
  const hint = [
    drawn < curve.points && `${count(drawn)} of ${count(curve.points)} points`,
    curve.bands.some((band) => band.limit_time.length) && "▾ upper limit",
    curve.bands.some((band) => band.negative.length) && "○ fainter than the reference",
    "drag to zoom",
  ].filter(Boolean).join(" · ");
  drawings.push(() => plotCurve(element, curve, fits));
  return card("Light curve", { hint, span }, element);
}

function periodCards({ curve, facts, fits = [], periodogram, brief }, drawings) {
  const period = facts?.period ?? curve.period;
  if (!period) return [];
  const folded = h(`div.plot.${curve.period ? "lead" : ""}`), power = h("div.plot");
  const factors = { "½ P": 0.5, P: 1, "2 P": 2 }, labels = Object.keys(factors);
  let chosen = "P";
  const fold = (label) => plotFolded(folded, curve, period * factors[chosen = label], label === "P" ? fits : []);
  const controls = choices(labels, chosen, fold);
  shown.fold = () => controls.pick(labels[(labels.indexOf(chosen) + 1) % labels.length]);
  drawings.push(() => whenSeen(folded, () => fold(chosen)));
  const foldAt = (picked) => { controls.mark(null); plotFolded(folded, curve, picked, []); };
  if (periodogram) drawings.push(() => whenSeen(power, () => plotPeriodogram(power, periodogram, period, foldAt)));
  const hint = `P = ${number(period, 6)} days${curve.period ? "" : ", not a convincing period"}`;
  return [
    card("Folded", { hint, controls, span: brief ? 12 : 7 }, folded),
    periodogram && card("Periodogram", { hint: "click a peak to fold there", span: 5 }, power),
  ];
}

/** Put off drawing until the element scrolls into view, so that stepping through is quick. */
function whenSeen(element, draw) {
  if (element.getBoundingClientRect().top < innerHeight) return draw();
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    draw();
  });
  watcher.observe(element);
}

function reasonCard({ reasons, row }, span) {
  const line = (reason) => h("div.reason",
    h("div", { title: reason.feature }, capitalised(reason.sentence), " ",
      h("small", { title: "What this adds to the score" }, `+${reason.contribution.toFixed(2)}`)),
    strip(reason));
  const hint = reasons.length > 0 && `the dot is this object; the bar, ${row.class ?? "normal objects"}`;
  return card(row.p_value < 0.1 ? "Why it stands out" : "What is least typical", { hint, span },
    reasons.length ? reasons.map(line) : h("p.empty", "No feature raises its score."));
}

/** Where a value lies in its class: the middle 90% and 50%, and the median. */
function strip({ value, typical, p05, p25, p75, p95 }) {
  if ([value, typical, p05, p25, p75, p95].includes(null)) return null;
  const [low, high] = padded(extent([value, p05, p95]), 0.06, 1e-12);
  const at = (x) => `${(100 * (x - low)) / (high - low)}%`;
  const bar = (kind, from, to) => h(`i.${kind}`, { style: { left: at(from), width: at(low + to - from) } });
  const title = `This object: ${number(value)}\nMedian: ${number(typical)}\n`
    + `Middle half: ${number(p25)} to ${number(p75)}\nMiddle 90%: ${number(p05)} to ${number(p95)}`;
  return h("div.strip", { title }, h("i.axis"), bar("whisker", p05, p95), bar("box", p25, p75),
    h("i.median", { style: { left: at(typical) } }), h("i.value", { style: { left: at(value) } }));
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
