// The pages about the run as a whole: classes, map, verdicts and summary.

function showClasses(page) {
  const section = ({ name, branch, count: size, flagged, set_apart: apart, histogram, flagged_histogram: flags, top }) => {
    const chart = h("div.plot");
    const hint = [overview.branches.length > 1 && branch, plural(size, "object"), `${count(flagged)} flagged`,
      apart && `${count(apart)} set apart and not in the histogram`];
    const tiles = top.length ? gallery(top, (row) => verdictTag(row.object_id) ?? scoreOf(row)) : h("p.empty", "No candidates.");
    const element = card(name, { hint: hint.filter(Boolean).join(" · ") }, h("div.class-body", chart, tiles));
    return { element, draw: () => { plotScores(chart, histogram, flags); drawThumbnails(element); } };
  };
  const sections = overview.classes.map(section);
  clearPlots(page);
  fill(page, h("p.soft", "The ten strangest objects in each predicted class, leaving out those set apart",
    overview.branches.length > 1 && " and those whose class and branch disagree",
    overview.cuts.length > 0 && `, with ${overview.cuts.join(", ")}`, "."), sections.map(({ element }) => element));
  sections.forEach(({ element, draw }) => whenSeen(element, draw));
}

async function showMap(page) {
  if (!page.children.length) fill(page, h("p.empty", "Drawing the map…"));
  const map = await source.map(), chart = h("div.plot");
  const set = (setting) => (value) => {
    setAddress({ [setting]: value, ...(setting === "place" && { zoom: null }) });
    plotMap(chart, map);
  };
  const controls = [
    map.ra?.some((ra) => ra !== null) && [choices(["Similarity", "Sky"], here().place, set("place")), " "],
    h("span.soft", "Colour by"), choices(["Score", "Class"], here().colour, set("colour")),
  ];
  const part = map.x.length < overview.counts.scored
    ? `${count(map.x.length)} of ${count(overview.counts.scored)} objects: the top of the list and a sample of the rest. ` : "";
  clearPlots(page);
  fill(page, card("The population", { hint: `${part}Click a point to open it.`, controls }, chart));
  await plotMap(chart, map);
  chart.on("plotly_click", (event) => go({ view: "objects", object: map.object_id[event.points[0].customdata] }));
  chart.on("plotly_relayout", () => {
    const { xaxis: x, yaxis: y } = chart.layout;
    setAddress({ zoom: x.autorange && y.autorange ? null : [...x.range, ...y.range].map((edge) => edge.toPrecision(6)).join("_") });
  });
}

function plotMap(chart, map) {
  const sky = here().place === "Sky", [x, y] = sky ? [map.ra, map.dec] : [map.x, map.y];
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
  const zoom = here().zoom.split("_").map(Number), zoomed = zoom.length === 4 && zoom.every(Number.isFinite);
  const range = (from) => zoomed && { range: zoom.slice(from, from + 2), autorange: false };
  return plot(chart, [apart, ...(here().colour === "Class" ? byClass : [byScore]), found], {
    xaxis: { ...(sky ? axis("Right ascension (degrees)", { autorange: "reversed" }) : { visible: false }), ...range(0) },
    yaxis: { ...(sky ? axis("Declination (degrees)") : { visible: false }), ...range(2) }, showlegend: true,
  });
}

function showVerdicts(page) {
  page.history = JSON.stringify(verdicts.history);
  const { standing: entries, bins } = verdicts, chart = h("div.plot");
  clearPlots(page);
  if (!entries.length) return fill(page, h("p.empty", "No verdicts yet. Open a candidate and press O, W, N or B."));
  const tally = ({ name, colour }) => h("div.card.soft",
    h("b", { style: { color: colour } }, count([...verdicts.latest.values()].filter((entry) => entry.verdict === name).length)), name);
  const row = (entry) => [
    entry.rank === null ? entry.object_id : objectLink(entry.object_id), entry.rank === null ? "not in this run" : number(entry.rank),
    tagOf(entry), entry.note, entry.who, entry.unsaved ? "not saved yet" : localTime(entry.when),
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

const byChance = () => overview.by_chance < 10 ? number(overview.by_chance, 2) : count(Math.round(overview.by_chance));

function showRun(page) {
  const { counts } = overview;
  const figure = (value, label) => h("div.card.soft", h("b", { style: { color: "var(--ink)" } }, value), label);
  const listing = (title, rows, hint) => rows.length > 0 && card(title, { hint }, table(null, rows));
  const more = (shownRows, total) => total > shownRows.length && `the first ${shownRows.length} of ${count(total)}`;
  const planted = overview.planted.map(([id, label, rank]) => [objectLink(id), label, rank ? `rank ${count(rank)}` : "not scored"]);
  fill(page,
    overview.simulated && h("p.note", "These light curves are simulated. They show how oddlight works, not how well it does on a real survey."),
    h("div.figures", figure(count(counts.scored), "scored"), figure(count(counts.flagged), `flagged at p < ${overview.threshold}`),
      figure(byChance(), "expected by chance alone"), figure(count(counts.set_apart - counts.out_of_scope), "set apart"),
      figure(count(counts.out_of_scope), "out of scope"), figure(count(counts.skipped), "skipped")),
    card("How to read this", {},
      h("p", "An object's p-value is the share of normal objects that look at least as strange, and its score is −log₁₀ of that: "
        + "2 means one in a hundred. Some normal objects pass any threshold, so a flag is a reason to look, not a discovery."),
      h("p", "Objects that a data problem explains, or that the model was not made for, keep their scores and have lists of their own."),
      h("p.soft", "Keys: ", h("kbd", "↓"), " ", h("kbd", "↑"), " next and previous, ", h("kbd", "F"), " fold at half or double the period, ",
        h("kbd", "/"), " search. Written ", localTime(overview.written), ".")),
    h("div.columns",
      listing("Files that could not be read", overview.unread, more(overview.unread, overview.unread_count)),
      listing("Input", overview.inputs.map((name) => [name]), more(overview.inputs, overview.input_count)),
      listing("Options", overview.options), listing("Planted by the simulator", planted), listing("Concerns", overview.concerns.map(({ title, objects }) => [title, objects])),
      listing("Objects skipped", overview.skipped, "listed in skipped.csv"), listing("Rows dropped", overview.dropped)));
}
