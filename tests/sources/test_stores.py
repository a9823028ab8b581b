"""Object stores, against as much of S3 on this machine as listing and reading take."""

import http.server
import io
import threading
from urllib.parse import parse_qs, unquote, urlsplit

import polars as pl
import pytest

import cmsql

ROWS = pl.DataFrame({"y_true": [1, 0], "y_pred": [1, 1]})
ROWS.write_parquet(_buffer := io.BytesIO())
SOUND, BROKEN = _buffer.getvalue(), b"PAR1 still being written"


class Bucket(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        if "Credential=dummy/" not in self.headers["Authorization"]:
            return self.send_error(403)
        if "list-type" in url.query:
            body = self.listing(parse_qs(url.query).get("prefix", [""])[0])
        else:
            self.server.opened.add(key := unquote(url.path).removeprefix("/bucket/"))
            if (body := objects.get(key)) is None:
                return self.send_error(404)
        size, wanted = len(body), self.headers["Range"]
        self.send_response(206 if wanted else 200)
        if wanted:
            first, last = wanted.removeprefix("bytes=").split("-")
            start = int(first) if first else max(size - int(last), 0)
            body = body[start : int(last) + 1 if first and last else size]
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{size}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return self.command == "GET" and self.wfile.write(body)

    do_HEAD = do_GET

    def listing(self, prefix):
        entries = "".join(
            f"<Contents><Key>{key}</Key><Size>{len(body)}</Size>"
            "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            for key, body in sorted(self.server.objects.items())
            if key.startswith(prefix)
        )
        return f"<ListBucketResult>{entries}</ListBucketResult>".encode()

    def log_message(self, *_):
        pass


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects, server.opened = {}, set()
        server.options = {
            "aws_endpoint_url": f"http://127.0.0.1:{server.server_port}",
            "aws_access_key_id": "dummy",
            "aws_secret_access_key": "dummy",
            "aws_region": "us-east-1",
            "aws_allow_http": "true",
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def metrics(store, path, **options):
    return cmsql.metrics(f"s3://bucket/{path}", storage_options=store.options, **options).collect()


@pytest.mark.parametrize("path", ["preds", "preds/", "preds/**/*.parquet", "preds/*/*"])
def test_only_the_files_that_count_are_opened(store, path):
    wanted = {f"preds/site={site}/a.parquet" for site in ("007", "7")}
    unwanted = ["preds/site=8/a.parquet", "preds/_temporary/a.parquet", "preds2/site=7/a.parquet"]
    store.objects = dict.fromkeys(wanted, SOUND) | dict.fromkeys(unwanted, BROKEN)
    store.objects["preds/_SUCCESS"] = b""
    result = metrics(store, path, by="site", where="site <> 8 AND y_true = 1")
    assert result.select("site", "n").rows() == [("007", 1), ("7", 1)]
    assert store.opened == wanted


def test_one_object_and_none(store):
    store.objects = {"a.parquet": SOUND, "000000_0": SOUND}
    assert metrics(store, "a.parquet")["n"].item() == metrics(store, "000000_0")["n"].item() == 2
    for path in ("b.parquet", "b/", "b/*.parquet"):
        with pytest.raises(cmsql.CmsqlError, match=r"s3://bucket/b"):
            metrics(store, path)


def test_the_command_opens_no_other_file(store, cli_engine):
    store.objects = {"preds/day=1/a.parquet": BROKEN, "preds/day=2/a.parquet": SOUND}
    result = cli_engine.metrics("s3://bucket/preds", where="day = 2", storage_options=store.options)
    assert result["n"].item() == 2


@pytest.mark.parametrize("path", ["", "t/*/*.parquet", "t/day=1/", "t/day=1/*.parquet"])
def test_a_glob_into_a_delta_table_is_refused(store, path):
    store.objects = {"t/day=1/a.parquet": SOUND, "t/_delta_log/0.json": b"{}"}
    with pytest.raises(cmsql.CmsqlError, match="Delta table 's3://bucket/t'"):
        metrics(store, path)


def test_a_delta_table_gives_only_its_current_rows(store, tmp_path):
    for rows in (ROWS, ROWS.head(1)):
        rows.write_delta(tmp_path, mode="overwrite")
    files = (file for file in tmp_path.rglob("*") if file.is_file())
    store.objects = {f"t/{file.relative_to(tmp_path)}": file.read_bytes() for file in files}
    assert metrics(store, "t")["n"].item() == 1
