"""Data files at URLs. tests/remote has the rules, which are the command's too."""

import multiprocessing
import signal
import threading

import bitsift
import bitsift.dask
import pytest
from distributed import Client
from loopback import Reply, Server


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Server(lambda it: Reply(f"n\n{it.query['n']}\n".encode())) as server:
        yield server


def test_a_url_is_taken_as_it_is(server, tmp_path):
    url = f"{server.url}/a//b.csv?n="
    index = bitsift.index(url + "1", tmp_path / "t.sift")
    assert index.append([url + "2", url + "3"]) == 2
    assert index.count(f"n > (FROM '{url}1')") == 2
    assert [*bitsift.connect(url + "4").sql("FROM b")] == [(4,)]
    assert [*bitsift.connect({"x": url + "5"}).sql("FROM x")] == [(5,)]
    assert {it.path for it in server.requests} == {"/a//b.csv"}


@pytest.mark.parametrize(("status", "kind"), [(404, FileNotFoundError), (403, PermissionError)])
def test_an_exception_has_no_secret(server, status, kind):
    server.answer = lambda _: Reply(status=status)
    url = f"http://ada:hush@{server.host}/a.csv?sig=hush"
    for expected, call in [
        (kind, lambda: bitsift.index(url)),
        (kind, lambda: bitsift.connect().sql(f"FROM '{url}'")),
        (bitsift.Error, lambda: bitsift.connect().sql(f"FROM '{url}' a b")),
        (bitsift.Error, lambda: bitsift.open(url)),
    ]:
        with pytest.raises(expected) as raised:
            call()
        assert "hush" not in repr(raised.value)


def test_ctrl_c_ends_a_download(server):
    def stall(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Reply(b"n\n1\n", cut=1, stalls=True)

    server.answer = stall
    for call in [bitsift.index, lambda url: bitsift.connect(url).sql("FROM t")]:
        with pytest.raises(KeyboardInterrupt):
            call(f"{server.url}/a.csv")
    assert len(server.requests) == 2


def only_value(url):
    return [*bitsift.index(url).sql("FROM t")]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_downloads_too(server):
    url = f"{server.url}/a.csv?n="
    assert only_value(url + "1") == [(1,)]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(only_value, [url + "2"]).get(60) == [(2,)]


def test_dask_workers_download_their_files(server, tmp_path):
    urls = [f"{server.url}/a//b.csv?n={n}" for n in [1, 2]]
    options = {"n_workers": 1, "dashboard_address": None, "set_as_default": False}
    with Client(host="127.0.0.1", **options) as client:
        index = bitsift.dask.index(urls, tmp_path / "t.sift", client=client)
    assert [*index.sql("FROM b")] == [(1,), (2,)]
    assert (tmp_path / "t.sift").stat().st_mode & 0o077 == 0
