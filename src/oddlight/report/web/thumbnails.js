// Small light curves on canvases, for lists and galleries.

const BAND_COLOURS = new Map(Object.entries({
  u: "#7048e8", U: "#7048e8", B: "#1c7ed6", g: "#0c9f7a", c: "#15aabf", V: "#3b6fd4", G: "#495057",
  r: "#e03131", R: "#e03131", o: "#f76707", i: "#e59400", I: "#e59400", z: "#c2409a", y: "#6b4f3a",
}));
const PALETTE = ["#3b6fd4", "#f08c00", "#0c9f7a", "#d6336c", "#7048e8", "#15aabf", "#82a81e", "#a0622d",
  "#f783ac", "#495057", "#e03131", "#74c0fc", "#b197fc", "#e6c229", "#0b7285", "#63e6be"];
const KEPT_THUMBNAILS = 3000;
const otherBands = [];
const thumbnailCurves = new Map();

function bandColour(name) {
  if (BAND_COLOURS.has(name)) return BAND_COLOURS.get(name);
  if (!otherBands.includes(name)) otherBands.push(name);
  return PALETTE[otherBands.indexOf(name) % PALETTE.length];
}

const phaseOf = (time, epoch, period) => ((((time - epoch) / period) % 1) + 1) % 1;

/** The times worth showing: those of the detections, without a few stray ones years away. */
function mainSpan(curve) {
  const times = curve.bands.flatMap((band) => band.time ?? []).sort((a, b) => a - b);
  const stray = Math.floor(times.length * 0.05);
  const [low, high] = [times[stray], times[times.length - 1 - stray]];
  return extent(times.filter((time) => time >= low - 2 * (high - low) && time <= high + 2 * (high - low)));
}

function drawThumbnail(canvas, curve) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const bands = curve.bands.filter((band) => band.time), mags = bands.flatMap((band) => band.mag);
  if (!width || !mags.length) return;
  const labelled = height > 50;
  const [left, bottom, radius] = labelled ? [30, 15, mags.length > 150 ? 1.3 : 1.9] : [3, 3, mags.length > 8 ? 1.1 : 1.8];
  const [bright, faint] = extent(mags);
  const [start, end] = curve.period ? [0, 2] : mainSpan(curve);
  const x = (value) => left + ((value - start) / (end - start || 1)) * (width - left - 3);
  const y = (mag) => 5 + ((mag - bright) / (faint - bright || 1)) * (height - bottom - 5);
  Object.assign(canvas, { width: width * 2, height: height * 2 });
  const pen = canvas.getContext("2d");
  pen.scale(2, 2);
  if (labelled) {
    Object.assign(pen, { fillStyle: "#8a93a5", font: "10px sans-serif", textBaseline: "middle" });
    for (const mag of [bright, faint]) pen.fillText(mag.toFixed(1), 0, y(mag));
    pen.textAlign = "right";
    pen.fillText(curve.period ? `folded at ${number(curve.period, 4)} d` : `${number(end - start)} days`,
      width - 2, height - 5);
  }
  Object.assign(pen, { globalAlpha: 0.8, lineWidth: 0.6 });
  for (const band of bands) {
    const negative = new Set(band.negative);
    pen.fillStyle = pen.strokeStyle = bandColour(band.name);
    band.time.forEach((time, index) => {
      if (!curve.period && (time < start || time > end)) return;
      const phase = curve.period && phaseOf(time, curve.epoch, curve.period);
      for (const place of curve.period ? [phase, phase + 1] : [time]) {
        pen.beginPath();
        pen.arc(x(place), y(band.mag[index]), radius, 0, 2 * Math.PI);
        pen[negative.has(index) ? "stroke" : "fill"]();
      }
    });
  }
}

const thumbnail = (id) => overview.has_curves && h("canvas", { objectId: id });

/** Draw every thumbnail inside `element` that is still blank. */
async function drawThumbnails(element) {
  const blank = [...element.querySelectorAll("canvas:not([width])")].filter((canvas) => "objectId" in canvas);
  if (thumbnailCurves.size > KEPT_THUMBNAILS) thumbnailCurves.clear();
  const draw = (canvas) => {
    const curve = thumbnailCurves.get(canvas.objectId);
    if (curve) drawThumbnail(canvas, curve);
  };
  const waiting = blank.filter((canvas) => !thumbnailCurves.has(canvas.objectId));
  blank.forEach(draw);
  if (!waiting.length) return;
  for (const curve of await source.curves(waiting.map((canvas) => canvas.objectId))) thumbnailCurves.set(curve.object_id, curve);
  waiting.forEach(draw);
}

function redrawThumbnails(element) {
  element.querySelectorAll("canvas").forEach((canvas) => canvas.removeAttribute("width"));
  return drawThumbnails(element);
}

function gallery(rows, caption) {
  const tile = (row) => objectLink(row.object_id, "tile", { title: row.headline ?? row.object_id },
    h("div.line", h("span.clip", row.object_id), h("span.spacer"), caption(row)), thumbnail(row.object_id));
  return h("div.gallery", rows.map(tile));
}
