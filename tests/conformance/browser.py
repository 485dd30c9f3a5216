"""Headless Chromium, driven through ChromeDriver's WebDriver protocol."""

import base64
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import pytest
import requests

PATIENCE_SECONDS = 60
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1240,1400",
]


def eventually(look):
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)
    return found


class Browser:
    def __init__(self, session):
        self.session = session

    def call(self, path, body=None):
        method = "GET" if body is None else "POST"
        answer = requests.request(method, self.session + path, json=body, timeout=PATIENCE_SECONDS)
        assert answer.ok, answer.text
        return answer.json()["value"]

    def open(self, url):
        self.call("/url", {"url": url})

    def run(self, script, *args):
        return self.call("/execute/sync", {"script": script, "args": args})

    def text(self, selector):
        """What a user can see of the elements that match."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((it) => it.checkVisibility()).map((it) => it.innerText).join("\\n")"""
        return self.run(script, selector)

    def sees(self, selector, text):
        eventually(lambda: text in self.text(selector))

    def click(self, selector):
        self.call(f"{self._element(selector)}/click", {})

    def type(self, selector, text):
        self.call(f"{self._element(selector)}/clear", {})
        self.call(f"{self._element(selector)}/value", {"text": text})

    def errors(self):
        entries = self.call("/se/log", {"type": "browser"})
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE"]

    def screenshot(self, selector):
        return base64.b64decode(self.call(f"{self._element(selector)}/screenshot"))

    def _element(self, selector):
        (element,) = self.call("/element", {"using": "css selector", "value": selector}).values()
        return f"/element/{element}"


@contextmanager
def headless_chromium(profile):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.fail("the status page's test needs `chromium` and `chromedriver` on the PATH")
    flags = [*FLAGS, f"--user-data-dir={profile}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        # Chromium does not start as root with its sandbox on.
        flags.append("--no-sandbox")
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            started = (re.search(r"successfully on port (\d+)", line) for line in server.stdout)
            sessions = f"http://127.0.0.1:{next(filter(None, started))[1]}/session"
            wanted = {
                "goog:chromeOptions": {"binary": chromium, "args": flags},
                "goog:loggingPrefs": {"browser": "ALL"},
            }
            made = Browser(sessions).call("", {"capabilities": {"alwaysMatch": wanted}})
            session = f"{sessions}/{made['sessionId']}"
            try:
                yield Browser(session)
            finally:
                requests.delete(session, timeout=PATIENCE_SECONDS)
        finally:
            server.terminate()
