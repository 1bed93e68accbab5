"""The report, in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import covary as cv
from covary.cli.app import main
from covary.reporting.page import MOST_PAIRS

HOSTILE = "</script><img src=x onerror=alert(1)>$\\frac{{ 7*7 }}$"


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    x, (a, b) = rng.normal(size=400), rng.normal(size=(2, 400))
    columns = {
        "dose": x,
        "bowl": x**2 + 0.3 * a,
        HOSTILE: x + b,
        "copy": 2 * x,
        "reads": rng.poisson(np.exp(x)),
    }
    return pd.DataFrame({**columns, "kind": np.where(x + a > 0, "<b>high", "low")})


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Open a file, and afterwards check that it raised no error and asked for nothing else."""
    page, problems = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: problems.append(message))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))

    def visit(path):
        page.goto(path.as_uri())
        return page

    yield visit
    page.close()
    assert problems == []


@pytest.fixture
def page(visit, frame, tmp_path):
    cv.report(cv.screen(frame), frame, tmp_path / "report.html", title=HOSTILE, command=HOSTILE)
    return visit(tmp_path / "report.html")


def picture(page, name):
    return page.evaluate("(name) => document.getElementById(name).toDataURL()", name)


def test_names_stay_text(page):
    assert page.inner_text("h1") == page.inner_text("#command") == HOSTILE
    assert HOSTILE in page.locator("td").all_text_contents()
    assert page.locator("img").count() == 0


def test_search(page):
    page.fill("#search", "BOWL dose")
    expect(page.locator("#strongest tbody tr:visible")).to_have_count(1)
    page.fill("#search", "nothing like this")
    expect(page.locator(".empty:visible")).to_have_count(2)


def test_sort(page):
    for descending in (False, True):
        page.click("#strongest th:has-text('MI')")
        values = list(map(float, page.locator("#strongest td.mi").all_text_contents()))
        assert values == sorted(values, reverse=descending)


def test_every_pair_can_be_chosen(page):
    pictures = set()
    for row in (rows := page.locator("#strongest tbody tr").all()):
        row.click()
        assert row.locator(".y").text_content() in page.inner_text("#chosen")
        pictures.add(picture(page, "joint") + picture(page, "ratio"))
    assert len(pictures) == len(rows) > 10


def test_the_slider_moves_the_slice(page):
    page.locator("#missed tbody tr", has_text="dose").first.click()
    before = picture(page, "slice"), page.inner_text("#where")
    page.fill("#slider", "0")
    assert picture(page, "slice") != before[0]
    assert float(page.inner_text("#where").split("=")[1]) < -1.5 < float(before[1].split("=")[1])


def test_a_phone_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_pages_from_commands(visit, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    main(["screen", "data.csv", "--by", "kind", "--report", "groups.html"])
    assert "in <b>high" in visit(tmp_path / "groups.html").inner_text("#chosen")
    main(["pair", "data.csv", "dose", "bowl", "--by", "kind", "-o", "pair.html"])
    page = visit(tmp_path / "pair.html")
    assert "curved" in page.inner_text("#story")
    assert page.inner_text("#command").startswith("covary pair data.csv")


def test_nothing_significant(visit, tmp_path):
    values = np.random.default_rng(0).normal(size=(5, 4))
    cv.report(cv.screen(values), values, tmp_path / "none.html")
    assert "none of these is significant" in visit(tmp_path / "none.html").inner_text("#lists")


def test_the_largest_page_is_under_ten_megabytes(tmp_path):
    values = cv.Normal(np.zeros(5), 0.5 + 0.5 * np.eye(5)).sample(700, rng=0)
    cv.report(cv.screen(values), values, tmp_path / "ten.html")
    assert (tmp_path / "ten.html").stat().st_size / 10 * 1.25 * MOST_PAIRS < 10e6
