"""Servers on loopback that a test can stop or stall, and steps that the tests share."""

import asyncio
import socket
import threading
from urllib.parse import urlencode

import httpx
import uvicorn
from playwright.sync_api import expect
from starlette.requests import Request
from starlette.responses import Response


class LocalServer:
    def __init__(self, app, port=0):
        self.stalled = False
        listener = socket.create_server(("127.0.0.1", port))
        self.port = listener.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}/"

        async def stalling(scope, receive, send):
            while self.stalled:
                await asyncio.sleep(0.05)
            await app(scope, receive, send)

        config = uvicorn.Config(stalling, log_level="critical", lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def stop(self):
        self.stalled, self._server.should_exit = False, True
        self._thread.join()


def proxy(target, prefix):
    """A reverse proxy that serves `target` under `prefix`, with the target's own Host."""

    async def forward(scope, receive, send):
        request = Request(scope, receive)
        # Browsers send no Sec-Fetch headers to a named host over plain HTTP.
        headers = {k: v for k, v in request.headers.items() if not k.startswith(("host", "sec-"))}
        address = f"{target}{request.url.path.removeprefix(prefix)}?{request.url.query}"
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
            answer = await client.request(
                request.method, address, headers=headers, content=await request.body()
            )
        await Response(answer.content, answer.status_code, answer.headers)(scope, receive, send)

    return forward


def move(page, **place):
    """Follow a link to another place on the same page."""
    page.evaluate("hash => { location.hash = hash }", urlencode(place))


def shows(page, title):
    expect(page.locator("h1")).to_have_text(title)


def show(page, object_id):
    move(page, object=object_id)
    shows(page, object_id)


def search(page, text):
    page.get_by_label("Search by id").fill(text)
    page.keyboard.press("Enter")


def view(page, name):
    page.locator("#views").get_by_role("link", name=name).click()


def choose(page, name, value):
    if page.locator("#more-filters").is_hidden():
        page.locator("#toggle-filters").click()
    page.locator(f"select[name={name}]").select_option(value)


def plotted(page, expression, selector=".plot.lead"):
    """Evaluate an expression in the `data` and `layout` of a plot, once it is drawn."""
    page.locator(f"{selector} .main-svg").first.wait_for()
    return page.locator(selector).first.evaluate(f"({{ data, layout }}) => {expression}")


def judge(page, key):
    """Press a verdict's key, and wait until it is saved and another page shows."""
    object_id = page.locator("h1").text_content()
    page.keyboard.press(key)
    expect(page.locator("#saved")).to_contain_text(f"Saved: {object_id}")
    expect(page.locator("h1")).not_to_have_text(object_id)
    return object_id
