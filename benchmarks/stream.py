"""`oddlight stream` from Kafka to published candidates: its top rate, its delay and its memory.

The stream is a process of its own. The broker (librdkafka's, on loopback) and the producer are in
this one, and share the machine with it.
"""

import argparse
import io
import itertools
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import fastavro
import httpx
import numpy as np
import polars as pl
import psutil
from prometheus_client.parser import text_string_to_metric_families

import oddlight
from benchmarks.common import data_folder, print_table
from oddlight.io.formats import avro
from oddlight.simulate import simulate
from tests.io import packets
from tests.stream.kafka_cluster import Cluster

MIX = {"RRL": 0.25, "E": 0.3, "LPV": 0.15, "DSCT": 0.05, "YSO": 0.05, "QSO": 0.15, "SNIa": 0.05}
LONG = (520, 2020)  # points; the last few are sent as alerts
SCHEMA = packets.ztf_schema(forced=False, spare=45)  # as many fields as a real ZTF history point
STAMP = {"fileName": "stamp.fits.gz", "stampData": np.random.default_rng(0).bytes(18_000)}
IN_FLIGHT = 4000  # the mock keeps 5 MB of each partition, so the producer must not run ahead
PARTITIONS = 96
WARM_UP = 1000  # alerts, for priming, joining the group and loading the kernels


def population(count, seed):
    """Variable objects, a tenth of them with long histories."""
    stars = {name: share for name, share in MIX.items() if name in ("RRL", "E", "LPV")}
    long = simulate(count // 10, seed=seed, mix=stars, nights=600, first=count)
    lengths = np.random.default_rng(seed).integers(*LONG, count // 10)
    dense = long.curves.to_table().join(
        long.truth.select("object_id", "period", n=lengths), "object_id"
    )
    # The simulated survey is too short for these, so it is repeated whole periods later.
    year = (365.25 / pl.col("period")).ceil() * pl.col("period")
    dense = pl.concat(dense.with_columns(pl.col("mjd") + repeat * year) for repeat in range(3))
    dense = dense.filter(pl.int_range(pl.len()).shuffle(seed).over("object_id") < pl.col("n"))
    ordinary = simulate(count - count // 10, seed=seed, mix=MIX)
    return oddlight.read([ordinary.curves, dense]).to_table()


def encoded(schema, value):
    packed = io.BytesIO()
    fastavro.schemaless_writer(packed, schema, value)
    return packed.getvalue()


def alerts(table, rounds):
    """Each object's last detections as alerts, an object at a time, each with 30 days' history.

    They are put together from bytes, so that producing them takes little from the stream.
    """
    types = {field["name"]: field["type"] for field in SCHEMA["fields"]}
    trigger, echo = types["candidate"], types["prv_candidates"][1]["items"]
    spare = {f"spare{index}": 1.0 for index in range(45)}
    blank = packets.ztf_point(0.0, 0.0, candid=0, **spare)
    trigger_tail = encoded(trigger, blank)[len(encoded(echo, blank)) :]
    head = {**echo, "fields": echo["fields"][:6]}
    tail = fastavro.parse_schema({**echo, "fields": echo["fields"][6 + 45 :]})
    head, middle = fastavro.parse_schema(head), (b"\2" + encoded("float", 1.0)) * 45
    stamps = (b"\2" + encoded(types["cutoutScience"][1], STAMP)) * 2
    header = packets.container([], SCHEMA)
    recent = table.filter(kind="detection").sort("mjd").group_by("object_id").tail(rounds + 12)
    objects = []
    for (name,), rows in recent.partition_by("object_id", as_dict=True).items():
        points = [
            packets.ztf_point(mjd, mag, sigmapsf=err, fid="gr".index(band) + 1, ra=ra, dec=dec)
            for mjd, band, mag, err, ra, dec in rows[
                "mjd", "band", "mag", "mag_err", "ra", "dec"
            ].rows()
        ]
        parts = [encoded(head, point) + middle + encoded(tail, point) for point in points]
        objects.append((encoded("string", name), parts))
    np.random.default_rng(0).shuffle(objects)

    def messages():
        for back in range(rounds, 0, -1):
            for name, parts in objects:
                if len(parts) > back:
                    past = parts[-back - 12 : -back]
                    history = b"\2" + encoded("long", len(past)) + b"".join(past) + b"\0"
                    body = name + b"\0" + parts[-back] + trigger_tail + history + stamps
                    yield header + b"\2" + encoded("bytes", body) + header[-16:]

    return messages()


def real_alerts():
    """The latest alert of each real object of `ztf-night`, again and again under new names.

    The photometry and the context are the object's own. The schema, the other fields and the
    three cutouts are those of a real packet.
    """
    packet = min((data_folder() / "formats/ztf_avro/v4.02").glob("*.avro")).read_bytes()
    [block] = avro.container_blocks(io.BufferedReader(io.BytesIO(packet)))
    [sample], schema = block.decode(), block.schema.parsed
    sync = packet[-16:]
    header = packet[: packet.index(sync) + 16]
    detection = next(point for point in sample["prv_candidates"] if point["magpsf"])
    always = ("pid", "programid", "programpi", "pdiffimfilename", "rbversion")
    limit = dict.fromkeys(detection) | {name: detection[name] for name in always}

    def filled(template, row):
        known = {name: row[name] for name in template if row.get(name) is not None}
        epoch = {"jd": row["mjd"] + packets.JD, "fid": "gri".index(row["band"]) + 1}
        sign = {"isdiffpos": "t" if row["sign"] else "f"} if row["magpsf"] else {}
        return template | known | epoch | sign

    planted = pl.read_csv(data_folder() / "ztf-night/labels.csv").filter("planted")
    night = pl.read_parquet(data_folder() / "ztf-night/photometry.parquet")
    last = pl.col("mjd").filter(pl.col("magpsf").is_not_null()).max().over("object_id")
    night = (
        night.join(planted, "object_id", "anti")
        .filter(pl.col("mjd").is_between(last - 30, last))
        .with_columns(sign=pl.col("isdiffpos").cast(pl.String).is_in(["t", "1", "true"]))
        .sort("mjd", "magpsf")
    )
    bodies = []
    for rows in night.partition_by("object_id"):
        *past, latest = rows.to_dicts()
        alert = sample | {
            "objectId": "ZTF" + "?" * 9,
            "candidate": filled(sample["candidate"] | {"ssdistnr": -999.0}, latest),
            "prv_candidates": [filled(detection if r["magpsf"] else limit, r) for r in past],
            "fp_hists": None,
        }
        bodies.append(header + b"\2" + encoded("bytes", encoded(schema, alert)) + sync)
    np.random.default_rng(0).shuffle(order := np.arange(len(bodies)))
    print(
        f"{len(bodies):,} objects; an alert has {night.height / len(bodies):.0f} points and "
        f"{np.mean(list(map(len, bodies))) / 1000:.0f} kB"
    )
    for serial, index in enumerate(itertools.cycle(order)):
        yield bodies[index].replace(b"?" * 9, b"%09d" % serial, 1)


class Bench:
    def __init__(self, messages, options):
        self.cluster, self.messages, self.sent = Cluster(), messages, 0
        self.topic = self.cluster.topic(partitions=PARTITIONS)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)
        options = {
            "--kafka": self.cluster.servers, "--topic": self.topic, "--metrics-port": port,
            "--output-topic": self.cluster.topic("candidates"), **options,
        }  # fmt: skip
        words = [str(word) for pair in options.items() if pair[1] for word in pair]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "oddlight", "stream", "--no-report", *words],
            stdout=subprocess.DEVNULL,
        )

    def metrics(self):
        assert self.process.poll() is None, "the stream has ended"
        try:
            families = text_string_to_metric_families(self.client.get("/metrics").text)
        except httpx.ConnectError:
            return {"oddlight_alerts_total": 0}
        stream = psutil.Process(self.process.pid)
        both = [stream, *stream.children()]  # it decodes in a second process
        return {
            "cpu": sum(sum(each.cpu_times()[:2]) for each in both),
            "memory": sum(each.memory_info().rss for each in both),
            **{s.name + s.labels.get("le", ""): s.value for f in families for s in f.samples},
        }

    def send(self, count, rate=np.inf):
        """Produce alerts and wait for their scores. Gives the time and the change in metrics."""
        before, start, first = self.metrics(), time.perf_counter(), self.sent
        while (done := self.metrics()["oddlight_alerts_total"]) < first + count:
            due = min(first + count, done + IN_FLIGHT, first + rate * (time.perf_counter() - start))
            while self.sent < due:
                self.cluster.producer.produce(
                    self.topic, next(self.messages), None, self.sent % PARTITIONS
                )
                self.sent += 1
            self.cluster.producer.poll(0)
            time.sleep(0.1)
        seconds, after = time.perf_counter() - start, self.metrics()
        return seconds, {name: value - before.get(name, 0) for name, value in after.items()}, after


def phase(bench, name, count, rate=np.inf):
    seconds, change, now = bench.send(count, rate)
    within = {
        limit: change[f"oddlight_delay_seconds_bucket{limit}"] / count for limit in (1.0, 2.0)
    }
    return {
        "phase": name,
        "alerts so far": bench.sent,
        "alerts/s": count / seconds,
        "core-ms an alert": 1000 * change["cpu"] / count,
        "scored": change["oddlight_scorings_total"] / count,
        "in 1 s": within[1.0] if rate < np.inf else None,
        "in 2 s": within[2.0] if rate < np.inf else None,
        "memory MB": now["memory"] / 1e6,
    }


def long_histories(folder, total):
    """Simulated alerts, and the options of a stream that is primed with their objects' past."""
    table = population(max(4000, total // 20), seed=1)
    rounds = int(1.1 * total / table["object_id"].n_unique()) + 1
    from_end = pl.col("mjd").rank(descending=True).over("object_id", "kind")
    past = table.filter(from_end > rounds)
    sizes = past["object_id"].value_counts()["count"]
    print(
        f"{len(sizes):,} objects; median {sizes.median():.0f} stored points; "
        f"{(sizes >= 500).mean():.1%} have 500 to {sizes.max():,}"
    )
    past.write_parquet(folder / "past.parquet")
    oddlight.train(population(1000, seed=2), folder / "model")
    return alerts(table, rounds), {"--model": folder / "model", "--prime": folder / "past.parquet"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true", help="real alerts, with --model")
    parser.add_argument("--model", default="ztf")
    parser.add_argument("--alerts", type=int, default=12_000, help="at full speed; try 200000")
    parser.add_argument("--paced", type=int, default=2000, help="alerts at 200 a second")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        messages, options = real_alerts(), {"--model": given.model}
        if not given.real:
            messages, options = long_histories(folder, given.alerts + given.paced + WARM_UP)
        options |= {"-o": folder / "run", "--threads": given.threads}
        bench, rows = Bench(messages, options), []
        try:
            bench.send(WARM_UP)
            steps = max(1, given.alerts // 20_000)
            phases = [("full speed", given.alerts // steps, np.inf)] * steps
            for name, count, rate in (*phases, ("200 a second", given.paced, 200)):
                rows.append(phase(bench, name, count, rate))
                print(rows[-1], file=sys.stderr, flush=True)
        finally:
            bench.process.send_signal(signal.SIGTERM)
            bench.process.wait()
            bench.cluster.close()
    print_table(rows)


if __name__ == "__main__":
    main()
