// Keeping a review in step with its server. A change waits in the browser's storage until the
// server confirms it, and has an id of its own, so sending it twice does no harm.

const POLL_MS = 2000;
const PATIENCE_MS = 5000;
const connection = { online: true, exchange: null, viewers: new Map(), reviewers: [], movedAt: 0 };

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** A value in the browser's storage, which belongs to this run folder and is shared among tabs. */
function stored(name, empty) {
  const key = () => `oddlight/${overview.folder}/${name}`;
  const read = () => JSON.parse(source.live ? localStorage.getItem(key()) : null) ?? empty;
  return { read, update: (change) => localStorage.setItem(key(), JSON.stringify(change(read()))) };
}

const outbox = stored("outbox", []);

function queue(change) {
  outbox.update((changes) => [...changes, { ...change, key: newId() }]);
  showVerdictChanges();
  return sync();
}

const send = (path, body) => source.ask(path, {}, body, AbortSignal.timeout(PATIENCE_MS));

function visitor() {
  localStorage["oddlight-browser"] ??= newId();
  return { browser: localStorage["oddlight-browser"], who: reviewer() ?? "", moved_at: connection.movedAt };
}

/** Send what waits and fetch the news. It settles once that is done, or at once in an outage. */
async function sync() {
  connection.exchange ??= exchange().finally(() => { connection.exchange = null; });
  if (connection.online) await connection.exchange;
}

async function exchange() {
  try {
    let news;
    do {
      for (let change; (change = outbox.read()[0]);) await deliver(change);
      const looking = !document.hidden && here().view === "objects";
      news = await send("presence", { ...visitor(), object_id: looking ? here().object : null, revision: verdicts.revision });
    } while (outbox.read().length);
    takeNews(news);
  } catch (error) {
    connection.online = false;
    source.suspend();
    warn(error.message);
    showWaiting();
  }
}

async function deliver({ key, path, body, text, done }) {
  try {
    takeVerdicts(await send(path, body));
    toast(done);
  } catch (error) {
    if (!(error instanceof Refused)) throw error;
    warn(`Not saved: ${text}. ${error.message}`);
  }
  outbox.update((changes) => changes.filter((change) => change.key !== key));
  showVerdictChanges();
}

function takeNews({ verdicts: summary, viewers, reviewers, written }) {
  const changed = summary || JSON.stringify(viewers) !== JSON.stringify([...connection.viewers]);
  const returned = !connection.online;
  Object.assign(connection, { online: true, viewers: new Map(viewers), reviewers });
  if (summary) takeVerdicts(summary);
  if (returned) {
    source.resume();
    warn(null);
  }
  if (changed || returned) showVerdictChanges();
  if (returned || written !== overview.written || (changed && list.answer && here().object === null)) refresh();
}

/** Take the first of `ids` that nobody has judged or is looking at. */
async function claim(ids) {
  connection.movedAt = Date.now();
  const guess = ids.find((id) => !connection.viewers.has(id)) ?? null;
  const answer = await source.ask("claim", {}, { ...visitor(), ids }).catch(ignoreOutage);
  return answer ? answer.object_id : guess;
}

function ignoreOutage(error) {
  if (!(error instanceof Unreachable)) throw error;
}

function viewerTag(id) {
  return connection.viewers.has(id) && h("span.tag.viewer.clip", `${connection.viewers.get(id).join(", ")} is looking`);
}
