"""The status page of a real service, in a real browser."""

import json
import os
import re
import subprocess
from dataclasses import dataclass

import pytest
import requests
from browser import eventually, headless_chromium

MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script>"
TOKEN = "sesame"
CONFIG = f"""
[defaults]
flush_interval = "100ms"
default_schema = "main.default"
[sources.web]
type = "http"
listen = "127.0.0.1:0"
[sources.folder]
type = "files"
inputs = ["in"]
[sinks.events]
type = "table"
table = "events"
tags = ["web"]
description = "{MARKUP}"
[sinks.missing]
type = "table"
table = "missing"
[pipelines.events]
source = "web"
sink = "events"
remove = ["password"]
[pipelines.broken]
source = "folder"
sink = "missing"
"""
EVENTS, BROKEN = "[data-name=events]", "[data-name=broken]"


@dataclass
class Service:
    process: subprocess.Popen
    page: str
    source: str

    def post(self, *records):
        requests.post(self.source, data=json.dumps(records), timeout=60).raise_for_status()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with headless_chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def service(programs, tmp_path, browser):
    """A service that needs a token, with its page open."""
    programs.sql("CREATE TABLE main.default.events (id BIGINT, note STRING)")
    config, log = tmp_path / "pipelines.toml", tmp_path / "log"
    config.write_text(CONFIG)
    local = [programs.bin_dir / "bricksink-local", "run", "--dir", tmp_path / "workspace", "--"]
    command = [*local, programs.bin_dir / "bricksink", "run", config, "--monitor", "0"]
    settings = {**os.environ, "BRICKSINK_MONITOR_TOKEN": TOKEN}

    def address(words):
        return eventually(lambda: re.search(rf"{words}.*(127\.0\.0\.1:\d+)\D", log.read_text()))[1]

    with log.open("w") as out, subprocess.Popen(command, env=settings, stderr=out) as process:
        try:
            page, source = address("status page"), address("listening")
            browser.errors()
            browser.open(f"http://user:{TOKEN}@{page}/")
            browser.sees(f"{EVENTS} .state", "running")
            yield Service(process, page, f"http://{source}/")
        finally:
            browser.open("about:blank")
            process.terminate()


def test_it_shows_each_pipeline_and_keeps_text_as_text(browser, service):
    browser.click(f"{EVENTS} .capture")
    browser.sees(f"{EVENTS} .note", "listening")
    service.post({"id": 1, "note": MARKUP, "password": "hunter2"}, {"id": MARKUP})

    browser.sees(f"{EVENTS} .totals", "Delivered\n1\nRejected\n1\nPending\n0")
    for part in (".course", ".captured", ".rejects"):
        browser.sees(f"{EVENTS} {part}", MARKUP)
    assert "hunter2" not in browser.text(f"{EVENTS} .captured")
    assert browser.run("return [window.ran, document.querySelector('main img')]") == [None, None]

    for chart in ("records", "bytes"):
        line = f"{EVENTS} [data-chart={chart}] polyline.out"
        heights = (
            "return new Set([...document.querySelector(arguments[0]).points].map(p => p.y)).size"
        )
        eventually(lambda line=line, heights=heights: browser.run(heights, line) > 1)

    browser.sees(f"{BROKEN} .state", "failed")
    browser.sees(f"{BROKEN} .problem", "main.default.missing")
    browser.sees(f"{BROKEN} .logs", "starting again")
    browser.click("#tag option[value=web]")
    assert browser.text("main h2") == "events"

    fetched = browser.run("return performance.getEntriesByType('resource').map((it) => it.name)")
    assert {re.sub(r"http://(.*@)?([^/]*).*", r"\2", url) for url in fetched} == {service.page}
    assert browser.errors() == []


def test_a_test_record_is_written_only_after_the_warning(browser, service, programs):
    rows = "SELECT id FROM main.default.events"
    browser.click(f"{EVENTS} .test")
    assert "writes to the real destination: table events" in browser.text("dialog")
    browser.click("dialog .close")
    assert programs.sql(rows) == []

    browser.click(f"{EVENTS} .test")
    for record, answer in [('{"id": "x"}', "Not delivered: rejected"), ('{"id": 7}', "Delivered.")]:
        browser.type("dialog textarea", record)
        browser.click("dialog .send")
        browser.sees("dialog .result", answer)
    assert programs.sql(rows) == [{"id": 7}]

    service.process.terminate()
    browser.sees("#summary", "does not answer")
