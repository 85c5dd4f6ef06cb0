"""Downloads, against a local server."""

import argparse
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from grbmix import GrbmixError, load
from grbmix.catalogs.missions import fetching
from grbmix.cli import fetch_command as command


class Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, output):
        data = source.read()
        output.write(data[: len(data) // 2] if self.server.interrupts else data)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(swift_site, fermi_dump, tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=swift_site)) as server:
        server.interrupts = False
        server.address = f"http://127.0.0.1:{server.server_port}"
        for name in fetching.SITES:
            monkeypatch.setitem(fetching.SITES, name, server.address)
        monkeypatch.setenv("GRBMIX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("name", "bursts"), [("swift", 3), ("fermi", 2)])
def test_load_fetches_on_first_use_only(server, name, bursts):
    assert not fetching.is_cached(name)
    first = load(name)
    assert (len(first), first.provenance.source) == (bursts, name)
    server.interrupts = True
    assert load(name).provenance == first.provenance


@pytest.mark.parametrize("fault", ["interrupted", "error page", "absent", "other table"])
@pytest.mark.parametrize("name", ["swift", "fermi"])
def test_a_bad_download_never_replaces_a_good_copy(
    server, swift_site, fermi_dump, tmp_path, name, fault
):
    fetching.fetch(name)
    before = contents(tmp_path / "cache")
    served = fermi_dump if name == "fermi" else swift_site / "summary_T100/best_model.txt"
    if fault == "interrupted":
        server.interrupts = True
    elif fault == "absent":
        served.unlink()
    elif fault == "error page":
        served.write_text("<html>\n<h1>Error 503</h1>\n<p>Back in 10 minutes</p>\n</html>\n")
    else:
        served.write_text("t90,hr\n1,2\n3,4\n5,6\n")
    with pytest.raises(GrbmixError, match="cached copy is unchanged"):
        fetching.fetch(name)
    assert contents(tmp_path / "cache") == before


def test_a_table_that_ends_early_is_refused(swift_site):
    fetching.fetch("swift")
    general = swift_site / "summary_general_info/summary_general.txt"
    general.write_text(general.read_text().partition("GRB200303A")[0])
    with pytest.raises(GrbmixError, match="2 bursts and the cached copy 3"):
        fetching.fetch("swift")


def test_offline_the_message_says_what_to_put_where(server, fermi_dump):
    server.shutdown()
    server.server_close()
    with pytest.raises(GrbmixError) as refusal:
        load("fermi")
    folder = fetching.location("fermi")
    assert str(refusal.value).endswith(f"put {server.address}/{fermi_dump.name} in {folder}")
    fermi_dump.rename(folder / fermi_dump.name)
    assert len(load("fermi")) == 2


def test_the_command_refreshes_the_cache_from_a_mirror(server, swift_site, monkeypatch, capsys):
    old = load("swift")
    general = swift_site / "summary_general_info/summary_general.txt"
    general.write_text(general.read_text().replace("| 100 |", "| 1000 |"))
    monkeypatch.setitem(fetching.SITES, "swift", f"{server.address}/moved")
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args(["swift", "--mirror", server.address]))
    assert "3 rows" in capsys.readouterr().out
    assert (old.values[2, 0], load("swift").values[2, 0]) == (2, 3)
