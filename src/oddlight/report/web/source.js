// Where the page gets its data: from itself in a report, from the server in a review.

class ReportSource {
  live = false;

  constructor(data) {
    const byId = (records) => new Map(records.map((record) => [record.object_id, record]));
    this.data = data;
    this.rows = byId([...data.rows, ...data.other_rows].sort((a, b) => a.rank - b.rank));
    this.objects = byId(data.objects);
    this.packed = byId(data.curves);
    this.skipped = byId(data.skipped);
  }

  async overview() { return this.data.overview; }
  async map() { return this.data.map; }
  async verdicts() { return this.data.verdicts; }
  async curves(ids) { return ids.map((id) => this.packed.get(id)).filter(Boolean); }
  async periodogram(id) { return this.objects.get(id)?.periodogram; }

  /** The server's `Listing` has the same rules, for the whole run. */
  async list(query) {
    const search = query.search.trim().toLowerCase();
    const found = (row) => [row.object_id, row.match_name].some((name) => name?.toLowerCase().includes(search));
    const passes = (row) => (!query.branch || row.branch === query.branch)
      && (!query.class || row.class === query.class)
      && (!query.label || row.label_agreement === query.label)
      && (!query.like || (row.like ?? row.object_id) === query.like)
      && (!query.concern || row.kinds.includes(query.concern) || query.concern === (row.kinds.length ? "any" : "none"));
    const passing = search ? [...this.rows.values()].filter(found) : this.data.rows.filter(passes);
    const inList = (name) => passing.filter((row) => row.list === name);
    const rows = search ? passing : inList(query.list);
    const rank = this.rows.get(query.around)?.rank, place = rows.filter((row) => row.rank < rank).length;
    const offset = query.offset ?? (place < query.limit ? 0 : place - Math.floor(query.limit / 3));
    const totals = Object.fromEntries(Object.keys(LIST_NAMES).map((name) => [name, inList(name).length]));
    return { totals, total: rows.length, offset, rows: rows.slice(offset, offset + query.limit) };
  }

  async object(id) {
    if (this.rows.has(id)) return { brief: true, ...this.objects.get(id), row: this.rows.get(id), curve: this.packed.get(id) };
    const { scored, skipped } = overview.counts;
    return { skipped: this.skipped.get(id)?.reason, unsure: this.rows.size < scored || this.skipped.size < skipped };
  }

  async neighbours(id) {
    const { normal = [], similar = [] } = this.objects.get(id) ?? {};
    const rows = (ids) => ids.map((other) => this.rows.get(other));
    return { normal: rows(normal), similar: rows(similar) };
  }
}

/** The server cannot serve this page at present; asking again later may work. */
class Unreachable extends Error {}

/** The request itself is at fault, so asking again is no use. */
class Refused extends Error {}

class ServerSource {
  live = true;
  token = new URLSearchParams(location.search).get("token");
  requests = new AbortController();

  overview() { return this.ask("overview"); }
  map() { return this.ask("map"); }
  verdicts() { return this.ask("verdicts"); }
  curves(ids) { return this.ask("curves", {}, { ids }); }
  list(query) { return this.ask("list", query); }
  object(id) { return this.ask("object", { id }); }
  periodogram(id) { return this.ask("periodogram", { id }); }
  neighbours(id) { return this.ask("neighbours", { id }); }
  cutouts(id) { return this.ask("cutouts", { id }); }

  /** Fail the requests under way, and all later ones until `resume`. */
  suspend() { this.requests.abort(); }
  resume() { this.requests = new AbortController(); }

  /** Every address names the run that the page shows, so that no other run answers for it. */
  address(path, query = {}) {
    const all = { ...query, token: this.token, folder: overview?.folder, store: overview?.store };
    return `api/${path}?${new URLSearchParams(Object.entries(all).filter(([, value]) => known(value)))}`;
  }

  async ask(path, query, body, signal = this.requests.signal) {
    const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const silent = "The review server is not answering. This page will carry on when it is back at this address.";
    const response = await fetch(this.address(path, query), { signal, ...post }).catch(() => null);
    const answer = await response?.json().catch(() => undefined);
    if (response?.ok && answer !== undefined) return answer;
    // A new run has replaced this one. A reload would turn the rest of a note into verdict keys.
    if (response?.status === 410 && document.activeElement !== $("note")) location.reload();
    const detail = typeof answer?.detail === "string" && answer.detail;
    if ([400, 422].includes(response?.status)) throw new Refused(detail || "The server refused the request.");
    if (response?.status === 500) throw new Error(detail || "The review server failed; its terminal says why.");
    throw new Unreachable(detail || silent);
  }
}

const source = $("data") ? new ReportSource(JSON.parse($("data").textContent)) : new ServerSource();
let overview;
