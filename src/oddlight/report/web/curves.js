// An object's cards of photometry: the light curve, the folded curve and the periodogram.
// Plots need a size, so each card adds its first drawing to `drawings`, for later.

const hasPoints = (curve, series = "time") => curve?.bands.some((band) => band[series]?.length);

function curveCard({ curve, fits = [], reasons = [], row }, { lead, span }, drawings) {
  const element = h(`div.plot.${lead ? "lead" : ""}`), key = h("p.hint");
  const total = (series) => curve.bands.reduce((sum, band) => sum + (band[series]?.length ?? 0), 0);
  const marks = { concerns: concernMarks(row), reasons };
  const draw = (unit) => {
    const inFlux = unit === "Flux", { gap, inView } = lastLimit(curve);
    fill(key, [
      total("time") < curve.points && `${count(total("time"))} of ${count(curve.points)} points`,
      !inFlux && total("limit_time") && "▾ upper limit",
      !inFlux && !inView && gap && `the last limit before discovery is ${number(gap)} days earlier`,
      !inFlux && total("negative") && "○ fainter than the reference",
      reasons.some(hasStretch) && "numbered bars: the days that each reason is about",
      !TOUCH && "drag to zoom",
    ].filter(Boolean).join(" · "));
    plotCurve(element, curve, fits, marks, inFlux);
  };
  // Magnitudes say little of a curve that is often fainter than its reference, or never significant.
  const unit = hasPoints(curve, "flux") && 4 * total("negative") >= total("time") ? "Flux" : "Magnitude";
  drawings.push(() => draw(unit));
  shown.highlight = (reason) => element.layout && Plotly.relayout(element, { shapes: shading(reason) });
  return card("Light curve", { span, controls: hasPoints(curve, "flux") && choices(["Magnitude", "Flux"], unit, draw) }, element, key);
}

const concernMarks = (row) => (row.concern_mjds ?? []).flatMap((times, index) =>
  (times ?? []).map((time) => ({ time, text: row.concerns[index] })));

/** The folded curve and the periodogram. Without a believable period they wait to be asked for. */
function periodCards({ curve, fits = [], row, periodogram }, drawings) {
  const folded = h(`div.plot.${curve.period ? "lead" : ""}`), power = h("div.plot");
  const factors = { "½ P": 0.5, P: 1, "2 P": 2 }, labels = Object.keys(factors);
  const hasPeriodogram = source.live || periodogram;
  let period = curve.period, chosen = "P";
  const fold = (label) => {
    const days = period * factors[chosen = label];
    if (days) plotFolded(folded, curve, days, days === curve.period ? fits : [], concernMarks(row));
  };
  const multiples = choices(labels, chosen, fold);
  const setPeriod = (days) => {
    if (!(days > 0 && Number.isFinite(days))) return;
    period = days;
    typed.value = Number(days.toPrecision(8));
    multiples.pick("P");
    if (power.layout) Plotly.relayout(power, { shapes: periodMarker(days) });
  };
  const typed = h("input.period", {
    ariaLabel: "Period in days", inputMode: "decimal", value: period ? Number(period.toPrecision(8)) : "",
    onchange: () => setPeriod(Number(typed.value)), onkeydown: ({ key }) => { if (key === "Enter") typed.blur(); },
  });
  const drawPower = async () => {
    const spectrum = await source.periodogram(row.object_id);
    if (!power.isConnected) return;
    if (spectrum) plotPeriodogram(power, spectrum, period, setPeriod);
    else fill(power, h("p.empty", "The curve has too few points, or does not vary."));
  };
  const cards = [
    card("Folded", { controls: [h("label.line.soft", "P =", typed, "days"), multiples], span: hasPeriodogram ? 7 : 12 }, folded),
    hasPeriodogram && card("Periodogram", { hint: "click a peak to fold there", span: 5 }, power),
  ];
  shown.fold = () => period && multiples.pick(labels[(labels.indexOf(chosen) + 1) % labels.length]);
  if (period) {
    drawings.push(() => whenSeen(folded, () => fold(chosen)), () => hasPeriodogram && whenSeen(power, drawPower));
    return cards;
  }
  const open = ({ target }) => { if (target.open && hasPeriodogram && !power.layout) drawPower(); };
  return [h("details.card", { ontoggle: open }, h("summary", "No believable period. Fold at one of your own"), h("div.panels", cards))];
}

/** Put off drawing until the element scrolls into view, so that stepping through is quick. */
function whenSeen(element, draw) {
  if (element.offsetParent && element.getBoundingClientRect().top < innerHeight) return draw();
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    draw();
  });
  watcher.observe(element);
}
