"""The report as its reader meets it: the page alone, offline, on a desktop and on a phone."""

import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import grbmix

SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}


@pytest.fixture(scope="module")
def reading():
    """Opens a page, and fails on any error in it or any request from it."""
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)

        @contextmanager
        def read(path, screen="desktop"):
            with browser.new_context(offline=True, **SCREENS[screen]) as context:
                page, faults = context.new_page(), []
                page.on("pageerror", lambda error: faults.append(error))
                page.on("request", lambda r: r.url.startswith("http") and faults.append(r.url))
                page.goto(path.as_uri())
                yield page
                assert not faults

        yield read
        browser.close()


@pytest.fixture(scope="module")
def sent(small_grid, tmp_path_factory):
    page = grbmix.write_report(small_grid, tmp_path_factory.mktemp("report"))
    return page.rename(tmp_path_factory.mktemp("inbox") / page.name)


def first_row(page):
    return page.locator(".rows tbody tr").first.locator("th, td").all_text_contents()


def download(page, text):
    with page.expect_download() as started:
        page.get_by_text(text, exact=True).click()
    return pd.read_csv(started.value.path())


@pytest.mark.parametrize("screen", SCREENS)
def test_a_reader_finds_sorts_and_downloads(reading, sent, small_grid, screen):
    with reading(sent, screen) as page:
        width = SCREENS[screen]["viewport"]["width"]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        delta = page.locator("th", has_text="ΔBIC").bounding_box()
        assert delta["x"] + delta["width"] < width
        for wanted in "143", "GRB 910503":
            page.fill("input", wanted)
            assert first_row(page)[:4] == ["143", "4B 910503", "long", "50.816"]
        page.fill("input", "")
        for _ in range(2):
            page.get_by_role("button", name="t90 (s)").click()
        assert first_row(page)[0] == small_grid.sample.table["log10 t90"].idxmax()
        assert list(download(page, "ranking.csv").bic) == pytest.approx(list(small_grid.table.bic))
        page.fill("input", "short")
        assert len(download(page, "Download these rows")) == sum(
            small_grid.best.likeliest == "short"
        )


@pytest.mark.parametrize("screen", SCREENS)
def test_a_point_names_its_row_and_the_name_stays_text(reading, tmp_path, screen):
    """The point is found by its colour in the image, not by the page's own sums."""
    name = "=</script><img src=x onerror=alert(1)>"
    rows = np.r_[np.random.default_rng(0).normal(size=(40, 2)), [[7, 0]]]
    table = pd.DataFrame(10**rows, [*map("r{}".format, range(40)), name], ["a", "<b>"])
    fit = grbmix.fit(grbmix.load(table, log=True), "1N", method="em")
    path = grbmix.write_report(fit, tmp_path)
    image = imread(tmp_path / "figures/mixture-1N.png")[..., :3]
    solid = np.abs(image - (1 - 0.4 * (1 - 0x77 / 255))).max(axis=2) < 0.01
    solid = np.lib.stride_tricks.sliding_window_view(solid, (5, 5)).all(axis=(2, 3))
    y, x = max(np.argwhere(solid), key=lambda place: place[1])
    with reading(path, screen) as page:
        frame = page.locator("[data-panels]").first
        scale = frame.bounding_box()["width"] / image.shape[1]
        (frame.tap if screen == "phone" else frame.hover)(position={"x": x * scale, "y": y * scale})
        assert frame.locator(".tip").inner_text().startswith(name)
        page.fill("input", "script")
        assert first_row(page)[0] == name and page.locator("b, img[onerror]").count() == 0
        assert download(page, "Download these rows").name[0] == f"'{name}"


def test_many_rows_give_a_small_page_that_says_what_it_lists(reading, tmp_path):
    rows = np.random.default_rng(0).normal(size=(60_000, 2))
    path = grbmix.write_report(grbmix.fit(rows, "1N", method="em"), tmp_path)
    assert path.stat().st_size < 2e6
    with reading(path) as page:
        assert "of 60,000" in page.inner_text(".rows")
