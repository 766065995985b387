// The pages about the run as a whole: classes, map and summary.

function objectLink(id) {
  return h("a", { href: `#${new URLSearchParams({ object: id })}` }, id);
}

function showClasses(page) {
  const section = ({ name, branch, count: size, flagged, histogram, top }) => {
    const chart = h("div.plot");
    const hint = [overview.branches.length > 1 && branch, plural(size, "object"), `${count(flagged)} flagged`];
    const tiles = top.length ? gallery(top, (row) => verdictTag(row.object_id) ?? scoreOf(row)) : h("p.empty", "No candidates.");
    const element = card(name, { hint: hint.filter(Boolean).join(" · ") }, h("div.class-body", chart, tiles));
    return { element, draw: () => { plotScores(chart, histogram); drawThumbnails(element); } };
  };
  const sections = overview.classes.map(section);
  clearPlots(page);
  fill(page, h("p.soft", "The ten strangest objects in each predicted class, leaving out those set apart",
    overview.branches.length > 1 && " and those whose class and branch disagree",
    overview.cuts.length > 0 && `, with ${overview.cuts.join(", ")}`, "."), sections.map(({ element }) => element));
  sections.forEach(({ element, draw }) => whenSeen(element, draw));
}

const mapSettings = { colour: "Score", place: "Similarity" };

async function showMap(page) {
  if (!page.children.length) fill(page, h("p.empty", "Drawing the map…"));
  const map = await source.map(), chart = h("div.plot");
  const set = (setting) => (value) => { mapSettings[setting] = value; plotMap(chart, map); };
  const controls = [
    map.ra?.some((ra) => ra !== null) && [choices(["Similarity", "Sky"], mapSettings.place, set("place")), " "],
    h("span.soft", "Colour by"), choices(["Score", "Class"], mapSettings.colour, set("colour")),
  ];
  const part = map.x.length < overview.counts.scored
    ? `${count(map.x.length)} of ${count(overview.counts.scored)} objects: the top of the list and a sample of the rest. ` : "";
  clearPlots(page);
  fill(page, card("The population", { hint: `${part}Click a point to open it.`, controls }, chart));
  await plotMap(chart, map);
  chart.on("plotly_click", (event) => openObject(map.object_id[event.points[0].customdata]));
}

function plotMap(chart, map) {
  const sky = mapSettings.place === "Sky", [x, y] = sky ? [map.ra, map.dec] : [map.x, map.y];
  const strangestLast = map.x.map((_, index) => index).sort((a, b) => map.score[a] - map.score[b]);
  const trace = (rows, name, marker) => ({
    name: plain(name), mode: "markers", customdata: rows, x: rows.map((i) => x[i]), y: rows.map((i) => y[i]),
    text: rows.map((i) => `<b>${plain(map.object_id[i])}</b><br>${plain(map.class[i])}<br>rank ${count(map.rank[i])}, score ${map.score[i].toFixed(2)}`),
    hovertemplate: "%{text}<extra></extra>",
    marker: { size: rows.map((i) => 5 + 1.5 * Math.min(map.score[i], 4)), opacity: 0.85, line: { width: 0 }, ...marker },
  });
  const clean = strangestLast.filter((i) => !map.set_apart[i]);
  const byClass = [...new Set(map.class)].sort().map((name, index) =>
    trace(clean.filter((i) => map.class[i] === name), name, { color: PALETTE[index % PALETTE.length] }));
  const byScore = { showlegend: false, ...trace(clean, "", {
    color: clean.map((i) => map.score[i]), cmin: 0, cmax: 3.5,
    colorscale: [[0, "#cdd6ee"], [0.3, "#8399dd"], [0.57, "#f5a33b"], [0.8, "#d9480f"], [1, "#7a1400"]],
    colorbar: { title: { text: "Score" }, thickness: 10, len: 0.6, outlinewidth: 0 },
  }) };
  const apart = trace(strangestLast.filter((i) => map.set_apart[i]), "set apart", { color: "#8a93a5", symbol: "x", size: 6 });
  const found = trace(strangestLast.filter((i) => verdicts.latest.get(map.object_id[i])?.verdict === "outlier"),
    "judged outlier", { color: "#0b8a5f", symbol: "circle-open", size: 17, line: { width: 2 } });
  return plot(chart, [apart, ...(mapSettings.colour === "Class" ? byClass : [byScore]), found], {
    xaxis: sky ? axis("Right ascension (degrees)", { autorange: "reversed" }) : { visible: false },
    yaxis: sky ? axis("Declination (degrees)") : { visible: false }, showlegend: true,
  });
}

const byChance = () => overview.by_chance < 10 ? number(overview.by_chance, 2) : count(Math.round(overview.by_chance));

function showRun(page) {
  const { counts, lists } = overview;
  const figure = (value, label) => h("div.card.soft", h("b", { style: { color: "var(--ink)" } }, value), label);
  const listing = (title, rows, hint) => rows.length > 0 && card(title, { hint }, table(null, rows));
  const more = (shownRows, total) => total > shownRows.length && `the first ${shownRows.length} of ${count(total)}`;
  const planted = overview.planted.map(([id, label, rank]) => [objectLink(id), label, rank ? `rank ${count(rank)}` : "not scored"]);
  fill(page,
    overview.simulated && h("p.note", "These light curves are simulated. They show how oddlight works, not how well it does on a real survey."),
    h("div.figures", figure(count(counts.scored), "scored"), figure(count(counts.flagged), `flagged at p < ${overview.threshold}`),
      figure(byChance(), "expected by chance alone"), figure(count(lists.set_apart), "set apart"),
      figure(count(lists.out_of_scope), "out of scope"), figure(count(counts.skipped), "skipped")),
    card("How to read this", {},
      h("p", "An object's p-value is the share of normal objects that look at least as strange, and its score is −log₁₀ of that: "
        + "2 means one in a hundred. Some normal objects pass any threshold, so a flag is a reason to look, not a discovery."),
      h("p", "Objects that a data problem explains, or that the model was not made for, keep their scores and have lists of their own."),
      h("p.soft", "Keys: ", h("kbd", "↓"), " ", h("kbd", "↑"), " next and previous, ", h("kbd", "F"), " fold at half or double the period, ",
        h("kbd", "/"), " search. Written ", localTime(overview.written), ".")),
    h("div.columns",
      listing("Files that could not be read", overview.unread, more(overview.unread, overview.unread_count)),
      listing("Input", overview.inputs.map((name) => [name]), more(overview.inputs, overview.input_count)),
      listing("Options", overview.options), listing("Planted by the simulator", planted), listing("Concerns", overview.concerns),
      listing("Objects skipped", overview.skipped, "listed in skipped.csv"), listing("Rows dropped", overview.dropped)));
}
