"""One Chromium and one small run for all the browser tests."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from oddlight.report import write_report
from oddlight.runs import RunWriter, open_run
from tests.browser.sample import contents
from tests.browser.serving import LocalServer
from tests.sample_run import write_parts

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="package")
def shared_run(tmp_path_factory):
    writer = RunWriter(tmp_path_factory.mktemp("browser") / "run")
    return write_parts(writer, contents=contents()).publish({})


@pytest.fixture
def run(shared_run, tmp_path):
    return open_run(shutil.copytree(shared_run.folder, tmp_path / "run"))


@pytest.fixture(scope="package")
def report(shared_run):
    return write_report(shared_run).as_uri()


@pytest.fixture
def visit(browser):
    """Opens an address in a new browser. No page may fail, run users' text or leave loopback."""
    contexts, errors, hosts = [], [], set()

    def open_page(address, *, who=None, **options):
        context = browser.new_context(**{"viewport": {"width": 1366, "height": 768}} | options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        if who:
            context.add_init_script(
                f"if (location.host) localStorage['oddlight-reviewer'] ??= {who!r}"
            )
        page = context.new_page()
        page.goto(address)
        return page

    yield open_page
    ran = [page.evaluate("window.ran") for context in contexts for page in context.pages]
    for context in contexts:
        context.close()
    assert (errors, any(ran)) == ([], False)
    assert hosts <= {None, "127.0.0.1"}


@pytest.fixture
def serve():
    """Starts an application on loopback, and stops it after the test."""
    started = []

    def start(app, port=0):
        started.append(LocalServer(app, port))
        return started[-1]

    yield start
    for server in started:
        server.stop()
