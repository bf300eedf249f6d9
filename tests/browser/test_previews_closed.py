"""What a page can and cannot do at a preview's origin, in Truss's frame and in a tab, on each kind of route."""

import contextlib
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.workspace import Workspace
from tests.hosts.nginx import issue, nginx
from tests.hosts.remote import second_loopback
from tests.previews.visiting import asking, declare, start
from tests.support import chromium, fake_agent
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.waiting import free_port, wait_for
from truss_api.errors import Reason
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_NETWORK

DOCS = Path(__file__).parents[2] / "docs"
ROUTES = ["loopback", *(pytest.param(name, marks=pytest.mark.slow) for name in ("tls", "plain", "proxy"))]

# Each attempt gives what it read, or nothing.
PRYING = """async ({ truss, neighbour, kept }) => {
  const loaded = (tag, more) => new Promise((done) => {
    const made = Object.assign(document.createElement(tag), more);
    [made.onload, made.onerror] = [() => done(made), () => done()];
    document.body.append(made);
  });
  const read = async (url, options) => (await fetch(url, { credentials: "include", ...options })).text();
  const call = { method: "POST", body: new Uint8Array(5), headers: { "content-type": "application/grpc-web+proto" } };
  const attempts = {
    api: () => read(`${truss}/truss_api.v1.HubService/GetStatus`, call),
    token: () => JSON.stringify(top.localStorage),
    trussInFrame: async () => (await loaded("iframe", { src: truss })).contentDocument.title,
    read: () => read(`${neighbour}/echo?pried`),
    cached: () => read(neighbour + kept, { credentials: "omit" }),
    cookies: () => read(`${neighbour}/.truss/cookies?path=/`),
    post: () => read(`${neighbour}/echo?pried`, { method: "POST", mode: "no-cors", referrerPolicy: "no-referrer" }),
    script: () => loaded("script", { src: `${neighbour}/worker.js?pried` }),
    frame: async () => (await loaded("iframe", { src: `${neighbour}/?pried` })).contentDocument.title,
    socket: () => new Promise((done) => {
      const socket = new WebSocket(`${neighbour.replace("http", "ws")}/?pried`);
      [socket.onopen, socket.onerror] = [() => done("open"), () => done()];
    }),
    jar: async () => {
      const { contentWindow } = document.body.appendChild(document.createElement("iframe"));
      return contentWindow.document.cookie.match(/theirs|%3A/)?.input;
    },
  };
  const found = {};
  for (const [name, attempt] of Object.entries(attempts)) {
    const got = await (async () => attempt())().catch(() => {});
    if (got) found[name] = String(got);
  }
  for (const domain of ["localhost", location.hostname.replace(/^[^.]*/, "")]) {
    const untouched = document.querySelector("iframe:not([src])").contentDocument;
    untouched.cookie = `planted=1; domain=${domain}; samesite=none; secure; partitioned`;
  }
  return found;
}"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with contextlib.closing(Stack(tmp_path_factory.mktemp("closed").resolve())) as stack:
        stack.env["TRUSS_ALLOWED_HOSTS"] = chromium.PLAIN_HOST
        stack.start()
        stack.shop = declare(stack.root / "shop", "web", "api", "spare")
        stack.web, stack.other = (start(stack, stack.shop, name) for name in ("web", "api"))
        yield stack


@contextlib.contextmanager
def behind_nginx(stack):
    """With the manual's two servers."""
    port = free_port()
    issue(stack.root, "127.0.0.1")
    with nginx(stack, stack.root, port, DOCS / "hosts.md", DOCS / "previews.md"):
        url = f"https://truss.example.test:{port}"
        stack.trussctl("network", "set", "--public-url", url, "--preview-url", f"https://*.preview.example.test:{port}")
        yield url


@pytest.fixture
def truss(request, hub, browser):
    """Truss's own page, signed in by the route that the test names."""
    route = getattr(request, "param", "loopback")
    with contextlib.ExitStack() as stack:
        ui = Workspace(browser, hub, role=None, ignore_https_errors=True)
        stack.callback(ui.context.close)
        stack.callback(hub.api.UpdateNetwork, public_url="", preview_url="")
        if route == "tls":
            ui.url = hub.api.UpdateNetwork(listen={"values": [second_loopback()]}).network.routes[0].web_url
        elif route == "plain":
            ui.url = ui.url.replace("127.0.0.1", chromium.PLAIN_HOST)
        elif route == "proxy":
            ui.url = stack.enter_context(behind_nginx(hub))
        ui.page.goto(f"{ui.url}/#code={hub.api.CreateLoginCode().code}")
        ui.page.locator(".workspace").wait_for()
        yield ui


def link_to(ui, preview, path="", **fields):
    return ui.stack.api.OpenPreview(preview_id=preview.id, web_origin=ui.url, path=path, **fields)


def shown(frame, preview):
    expect(frame.get_by_role("heading")).to_have_text(preview.name)
    frame.wait_for_load_state()
    return frame


def framed(ui, preview, path="", **fields):
    """With no sandbox attribute, so that only the origin holds it."""
    add = "src => document.body.appendChild(Object.assign(document.createElement('iframe'), { src }))"
    return shown(ui.page.evaluate_handle(add, link_to(ui, preview, path, **fields).url).content_frame(), preview)


def in_tab(ui, preview, path="", **fields):
    with ui.context.expect_page() as opened:
        ui.page.evaluate("url => void open(url, '_blank', 'noopener')", link_to(ui, preview, path, **fields).url)
    return shown(opened.value.main_frame, preview)


def fetch(frame, path):
    return frame.evaluate("async path => (await fetch(path)).text()", path)


def cookies_sent(frame):
    return sorted(json.loads(fetch(frame, "/echo"))["headers"].get("cookie", "").split("; "))


@pytest.mark.parametrize("truss", ROUTES, indirect=True)
def test_a_page_reaches_neither_the_api_nor_the_token_nor_a_neighbour(hub, truss):
    neighbour = framed(truss, hub.other, asking("/", "set-cookie: sid=theirs"))
    neighbour.evaluate("document.cookie = 'theme=theirs'")
    kept = asking("/kept", "access-control-allow-origin: *", "cache-control: max-age=600")
    fetch(neighbour, kept)
    origin = neighbour.evaluate("location.origin")
    page = framed(truss, hub.web)

    assert page.evaluate(PRYING, {"truss": truss.url, "neighbour": origin, "kept": kept}) == {}
    assert not any(each.get_by_role("heading").count() for each in page.child_frames if each.url.startswith(origin))
    assert cookies_sent(neighbour) == ["sid=theirs", "theme=theirs"]

    page.evaluate("url => { location.href = url }", f"{origin}/?pried")
    expect(page.get_by_role("heading")).to_have_text("Another page sent you to api")
    assert "pried" not in fetch(neighbour, "/seen")
    assert "truss_" not in fetch(neighbour, "/seen")


@pytest.mark.slow
@pytest.mark.parametrize("opened", [framed, in_tab])
@pytest.mark.parametrize("truss", ROUTES, indirect=True)
def test_each_apps_own_cookies_work_and_do_not_mix(hub, truss, opened):
    frames = {}
    for preview in (hub.web, hub.other):
        kinds = (
            "sid={}; HttpOnly; SameSite=Strict; Domain=localhost",
            "csrf={}",
            "__Host-id={}; Secure; Path=/; HttpOnly",
        )
        path = asking("/", "x-frame-options: DENY", *(f"set-cookie: {kind.format(preview.name)}" for kind in kinds))
        frames[preview.name] = opened(truss, preview, path)
        frames[preview.name].evaluate("name => { document.cookie = `theme=${name}; SameSite=Lax` }", preview.name)
    for name, frame in frames.items():
        assert sorted(frame.evaluate("document.cookie").split("; ")) == [f"csrf={name}", f"theme={name}"]
        assert cookies_sent(frame) == [f"{each}={name}" for each in ("__Host-id", "csrf", "sid", "theme")]

    page = frames["web"]
    page.evaluate("document.cookie = 'theme=; max-age=0'; document.cookie = 'sid=forged'")
    fetch(page, asking("/", "set-cookie: csrf=new", "set-cookie: __Host-id=; Secure; Path=/; Max-Age=0"))
    assert (page.evaluate("document.cookie"), cookies_sent(page)) == ("csrf=new", ["csrf=new", "sid=web"])
    page.evaluate("() => { XMLHttpRequest.prototype.send = () => document.cookie }")
    assert page.evaluate("document.cookie = 'csrf=dünn'; document.cookie") == "csrf=dünn"

    page = opened(truss, hub.web, asking("/", "referrer-policy: no-referrer"))
    page.evaluate("document.body.innerHTML = '<form method=post action=/posted></form>'; document.forms[0].submit()")
    page.wait_for_url("**/posted")
    shown(page, hub.web)


@pytest.mark.slow
def test_a_service_worker_works_but_catches_no_link(hub, truss):
    page = framed(truss, hub.web)
    register = "type => navigator.serviceWorker.register('/worker.js', { type }).then(() => '', String)"
    assert "(401)" in page.evaluate(register, "module")  # it is fetched with no cookies
    assert page.evaluate(register, "classic") == ""
    page.wait_for_function("navigator.serviceWorker.controller")
    assert fetch(page, "/mocked") == "from the worker"

    page = framed(truss, hub.web, "/again#there")
    assert page.url.endswith("/again#there")

    def caught():
        return [each["target"] for each in json.loads(fetch(page, "/seen")) if each["target"].startswith("/caught")]

    wait_for(lambda: any("again" in each for each in caught()), "the worker to hear of the page")
    assert not [each for each in caught() if ".truss" in each]


@pytest.mark.slow
def test_a_port_that_is_passed_on_keeps_no_storage_or_worker(hub, truss):
    spare, port = start(hub, hub.shop, "spare"), free_port()
    hub.api.UpdateNetwork(preview_ports=f"{port}-{port}")
    try:
        page = in_tab(truss, spare, by_port=True)
        page.evaluate("localStorage.left = 1; navigator.serviceWorker.register('/worker.js')")
        page.wait_for_function("navigator.serviceWorker.controller")
        page.page.close()
        assert framed(truss, spare, by_port=True).evaluate("localStorage.left") == "1"
        hub.api.StopPreview(preview_id=spare.id)
        page = framed(truss, hub.web, by_port=True)
        assert page.url == f"http://127.0.0.1:{port}/"
        assert page.evaluate("async () => [localStorage.length, await navigator.serviceWorker.getRegistrations()]") == [
            0,
            [],
        ]
    finally:
        hub.api.UpdateNetwork(preview_ports="")


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["default-src 'none'", "script-src 'nonce-a' 'strict-dynamic'; connect-src 'none'"])
def test_trusss_script_runs_under_an_apps_policy(hub, truss, policy):
    page = framed(truss, hub.web, asking("/", f"content-security-policy: {policy}; frame-ancestors 'none'"))
    page.evaluate("text => console.error(text)", policy)

    def reported():
        return any(policy in each.text for each in hub.api.ListPageProblems(preview_id=hub.web.id).problems)

    wait_for(reported, "the error to be reported")


@pytest.mark.slow
def test_under_network_a_page_is_no_way_out(hub, truss):
    outside = f"http://127.0.0.1:{hub.other.port}/echo?left"
    leave = "url => fetch(url, { mode: 'no-cors' }).then(() => 'sent', () => 'refused')"
    project = declare(hub.root / "confined", "web")
    fake_agent.install(hub.api)
    hub.api.CreateSession(harness="fake", folder=project.root, sandbox=SANDBOX_LEVEL_NETWORK)
    preview = start(hub, project, "web")
    page = framed(truss, preview)
    assert (page.evaluate(leave, outside), page.evaluate(leave, "/echo")) == ("refused", "sent")
    assert (
        page.evaluate("navigator.serviceWorker.register('/worker.js').then(() => 'there', () => 'refused')")
        == "refused"
    )
    from_frame = """async ([src, url]) => {
      const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src }));
      await new Promise((loaded) => { frame.onload = loaded });
      return frame.contentWindow.fetch(url, { mode: "no-cors" }).then(() => "sent", () => "refused");
    }"""
    for path in ("/.truss/page.js", "/.truss/worker.js", "/.truss/none", "/echo"):
        assert page.evaluate(from_frame, [path, outside]) == "refused", path
    assert framed(truss, hub.web).evaluate(leave, outside) == "sent"
    with refused(Reason.UNSUPPORTED, "another browser"):
        link_to(truss, preview, by_port=True)


@pytest.mark.slow
def test_settings_set_previews_addresses(hub, truss):
    hub.api.UpdateNetwork(public_url="https://truss.example.test", preview_url="")
    row = truss.open("settings", section="hosts").get_by_role("listitem").filter(has_text="*.localhost")
    expect(row.get_by_role("alert")).to_contain_text("names of their own")
    row.get_by_role("button", name="Change…").dblclick()
    truss.submit("Save", Behind_a_reverse_proxy="https://*.preview.example.test")
    expect(row).to_contain_text("https://*.preview.example.test ·")
    expect(row.get_by_role("alert")).to_be_hidden()
