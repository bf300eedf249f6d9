"""Sign-in, origins and headers, without a browser. tests/browser/test_previews_closed.py has Chromium."""

import contextlib
import json
import socket
import subprocess
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.hosts import tailscale
from tests.hosts.remote import second_loopback
from tests.previews.visiting import Visitor, asking, current, declare, port_of, start
from tests.support import fake_agent, pinned
from tests.support.refusal import refused
from tests.support.stack import Stack
from tests.support.waiting import free_port, wait_for
from truss_api.errors import Reason
from truss_api.home import LineFile
from truss_api.v1.preview_pb2 import Preview
from truss_api.v1.token_pb2 import ROLE_OPERATOR, ROLE_VIEWER, Token
from truss_server.app.previews.origins import Origins, Site, Way
from truss_server.app.previews.ports import Ports
from truss_server.app.previews.seal import Seal
from truss_server.app.previews.sign_in import SignIn, SignIns
from truss_server.core.auth.keyring import Key, Keyring
from truss_server.fleet.network.routes import Endpoints

PAGE = {"accept": "text/html"}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """It listens with TLS at a second address, and runs the previews `web` and `api`."""
    with contextlib.closing(Stack(tmp_path_factory.mktemp("gate").resolve())) as stack:
        stack.start().api.UpdateNetwork(listen={"values": [second_loopback()]})
        stack.tls_url = stack.api.GetNetwork().network.routes[0].web_url
        stack.shop = declare(stack.root / "shop", "web", "api", "spare")
        stack.web, stack.other = (start(stack, stack.shop, name) for name in ("web", "api"))
        yield stack
        print(stack.output())


def has_ipv6_loopback():
    with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
        return True
    return False


@pytest.fixture
def visitor():
    with Visitor() as client:
        yield client


@pytest.fixture(params=["name", "port"])
def route(request, hub):
    return {"web_origin": hub.tls_url} if request.param == "port" else {}


def test_a_link_signs_in_once_and_to_one_preview(hub, visitor, route):
    landed = visitor.enter(hub.api, hub.web, path="/a b/echo?x=1&y=%26", **route)
    assert landed.json()["target"] == "/a%20b/echo?x=1&y=%26"
    assert visitor.get(visitor.link.url).json()["target"] == landed.json()["target"]
    assert visitor.get(visitor.link.url.replace("echo", "else")).status_code == 401

    neighbour = hub.api.OpenPreview(preview_id=hub.other.id, **route)
    assert len({neighbour.origin, visitor.link.origin, hub.tls_url, hub.home.web_url.read()}) == 4
    with Visitor() as stranger:
        assert "has been used" in stranger.get(visitor.link.url).text
        assert "not signed in" in stranger.get(visitor.link.origin).text
        assert stranger.get(neighbour.url.replace(neighbour.origin, visitor.link.origin)).status_code == 401
        (value,) = (cookie.value for cookie in visitor.cookies.jar)
        borrowed = f"__truss={value}; __truss{port_of(neighbour)}={value}"
        assert stranger.get(neighbour.origin, headers={"cookie": borrowed}).status_code == 401
    with refused(Reason.FORBIDDEN):
        hub.connect(hub.api.CreateToken(name="v", role=ROLE_VIEWER).secret).OpenPreview(preview_id=hub.web.id)


def test_the_app_is_sent_nothing_of_trusss_and_cannot_set_it(hub, visitor, route):
    visitor.enter(hub.api, hub.web, **route)
    (own,) = visitor.cookies.jar
    token = hub.home.operator_token.read()
    visitor.get(asking("/", f"set-cookie: {own.name}=gone", "set-cookie: sid=1; Domain=localhost; HttpOnly"))
    given = {"authorization": f"Bearer {token}", "referer": visitor.link.url, "cf-access-jwt-assertion": "truss"}
    sent = visitor.sent(headers=given)
    assert sent["cookie"].endswith("sid=1") and not given.keys() & sent.keys()
    assert own.value not in json.dumps(visitor.get("/seen").json())
    assert visitor.sent(headers={"authorization": "Bearer its-own"})["authorization"] == "Bearer its-own"
    assert [visitor.get(path).status_code for path in ("/.truss/echo", "/%2Etruss/echo", "/.truss")] == [404] * 3

    cleared = visitor.get(asking("/", 'clear-site-data: "*"'))
    assert cleared.headers["clear-site-data"] == '"cache", "storage"' and "cookie" not in visitor.sent()
    assert visitor.link.url.partition("code=")[2][:20] not in hub.output()


def test_a_sign_in_ends_with_the_devices_token(hub, visitor):
    device = hub.api.CreateToken(name="phone", role=ROLE_OPERATOR)
    api = hub.connect(device.secret)
    visitor.enter(api, hub.web)
    unused = api.OpenPreview(preview_id=hub.web.id)
    (cookie,) = visitor.cookies.jar
    with socket.create_connection(("127.0.0.1", port_of(unused)), timeout=60) as held:
        lines = ["GET / HTTP/1.1", f"host: {visitor.base_url.netloc.decode()}", f"cookie: {cookie.name}={cookie.value}"]
        lines += ["connection: upgrade", "upgrade: websocket", "sec-websocket-key: a", "", ""]
        held.sendall("\r\n".join(lines).encode())
        assert held.recv(4096).startswith(b"HTTP/1.1 101")
        hub.api.RevokeToken(token_id=device.token.id)
        with contextlib.suppress(ConnectionResetError):
            assert held.recv(1) == b""
    with Visitor() as again:
        again.cookies = visitor.cookies
        assert again.get(unused.origin).status_code == again.get(unused.url).status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:5173"},
        {"referer": "http://127.0.0.1:5173/"},
    ],
)
def test_another_page_cannot_ride_the_cookie(hub, visitor, headers):
    visitor.enter(hub.api, hub.web)
    for method in ("GET", "POST"):
        assert visitor.request(method, "/ridden", headers=headers).status_code == 403
    assert "/ridden" not in visitor.get("/seen").text


def test_a_link_lasts_five_minutes(tmp_path):
    now = [datetime.now(UTC)]
    seal = Seal(LineFile(tmp_path / "key"))
    origins = Origins(Endpoints(), Ports(None), seal)
    sign_ins = SignIns(Keyring(lambda: now[0]), origins, seal, lambda: now[0])
    origin = origins.named(Way.LOCALHOST, Preview(id="a1", name="web"))
    site = Site(origin, Way.LOCALHOST, origin.partition("//")[2].partition(".")[0])
    early, late = (sign_ins.new_code(SignIn("a1", Key(Token()), ""), "/") for _ in range(2))
    now[0] += timedelta(seconds=299)
    assert sign_ins.redeem(early, site)
    now[0] += timedelta(seconds=2)
    assert not sign_ins.redeem(late, site)


@pytest.mark.slow
def test_the_cookies_of_previews_that_have_gone_are_swept_once_they_are_many(hub, visitor):
    visitor.enter(hub.api, hub.other, web_origin=hub.tls_url)
    visitor.get(asking("/", "set-cookie: sid=kept"))
    theirs, domain = visitor.link, next(iter(visitor.cookies.jar)).domain
    for name in ("__truss9", "__truss9|%2F|big", "strangers"):
        visitor.cookies.set(name, "x" * 3000, domain)
    visitor.enter(hub.api, hub.web, web_origin=hub.tls_url)
    assert [each.name for each in visitor.cookies.jar if len(each.value) == 3000] == ["strangers"]
    assert visitor.sent(f"{theirs.origin}/echo")["cookie"] == "sid=kept"


@pytest.mark.slow
def test_without_tls_a_sign_in_holds_only_for_the_device_that_made_it(hub, visitor):
    url = hub.api.UpdateNetwork(insecure=True).network.routes[0].web_url
    try:
        with Visitor(local_address=second_loopback()) as phone:
            assert phone.enter(hub.api, hub.web, web_origin=url).status_code == 200
        visitor.cookies = phone.cookies
        assert visitor.get(phone.link.origin).status_code == (200 if "::1" in url else 401)
        link = hub.api.OpenPreview(preview_id=hub.web.id, web_origin=url)
        assert "clear-site-data" not in visitor.get(link.url, headers=PAGE).raise_for_status().headers
    finally:
        hub.api.UpdateNetwork(insecure=False)


@pytest.mark.slow
def test_a_client_of_another_machine_gets_a_link_on_its_own_route(hub, visitor):
    env = {
        "TRUSS_HUB": hub.api.GetNetwork().network.routes[0].grpc_url,
        "TRUSS_CA": str(hub.home.hub / "certificate.pem"),
        "TRUSS_TOKEN": hub.home.operator_token.read(),
    }
    fake_agent.install(hub.api)
    chat = hub.api.CreateSession(harness="fake", folder=hub.shop.root).session
    link = hub.trussctl("preview", "start", chat.id, "web", env=env).stdout.strip()
    assert link.startswith(hub.tls_url.rpartition(":")[0]) and "<h1>web</h1>" in visitor.get(link).text


@pytest.mark.slow
def test_curl_follows_the_link_with_a_jar(hub, tmp_path):
    link = hub.api.OpenPreview(preview_id=hub.web.id, path=asking("/", "set-cookie: sid=7; Secure; SameSite=None"))
    curl = [pinned.tool("curl"), "-q", "--noproxy", "*", "-fsSL", "-b", tmp_path / "jar", "-c", tmp_path / "jar"]
    assert b"<h1>web</h1>" in subprocess.check_output([*curl, link.url])
    assert json.loads(subprocess.check_output([*curl, f"{link.origin}/echo"]))["headers"]["cookie"] == "sid=7"


@pytest.mark.slow
def test_cookies_at_one_address_keep_their_paths_and_their_owners(hub, visitor):
    visitor.enter(hub.api, hub.other, web_origin=hub.tls_url)
    visitor.get(asking("/", "set-cookie: sid=theirs; Path=/"))
    theirs = visitor.link
    visitor.enter(hub.api, hub.web, web_origin=hub.tls_url)
    made = ('sid="a=b|c"; Path=/; HttpOnly', "sid=admin; Path=/admin", "near=1", "__Host-x=2; Path=/; Secure")
    visitor.get(asking("/shop/cart", *(f"set-cookie: {each}" for each in made)))

    def cookies(path):
        return visitor.sent(path)["cookie"].split("; ")

    assert sorted(cookies("/administer/echo")) == ["__Host-x=2", 'sid="a=b|c"']
    assert cookies("/admin/echo")[0] == "sid=admin" and cookies("/shop/echo")[0] == "near=1"
    assert cookies(f"{theirs.origin}/echo") == ["sid=theirs"]

    for text in (
        "sid=planted; path=/",
        "secret=1; HttpOnly",
        "x=1\r\nset-cookie: y=2",
        "theme=dark",
        "__Host-x=; Max-Age=0",
    ):
        visitor.post("/.truss/cookies?path=/", content=text.encode()).raise_for_status()
    assert visitor.get("/.truss/cookies?path=/").text == "theme=dark"
    assert 'sid="a=b|c"' in cookies("/echo")

    for cookie in [each for each in visitor.cookies.jar if each.name.startswith(f"__truss{port_of(visitor.link)}|")]:
        name = cookie.name.replace(str(port_of(visitor.link)), str(port_of(theirs)))
        visitor.cookies.set(name, cookie.value, cookie.domain)
    assert "cookie" not in visitor.sent(f"{theirs.origin}/echo")


@pytest.mark.slow
def test_an_apps_headers_neither_let_others_in_nor_keep_truss_out(hub, visitor):
    visitor.enter(hub.api, hub.web, web_origin=hub.tls_url)
    origin = visitor.link.origin
    withheld = (
        "x-frame-options",
        "access-control-allow-origin",
        "strict-transport-security",
        "x-accel-redirect",
        "nel",
    )
    given = [f"{name}: *" for name in withheld] + ["cache-control: public, max-age=60"]
    answer = visitor.get(asking("/", *given, "content-security-policy: default-src 'none'; frame-ancestors *"))
    assert not any(name in answer.headers for name in withheld)
    assert answer.headers["cache-control"] == "private, max-age=60"
    assert "cache-control" not in visitor.get("/", headers={"if-none-match": "a"}).headers
    assert answer.headers.get_list("content-security-policy") == [
        f"default-src 'none'; script-src {origin}/.truss/page.js; connect-src {origin}/.truss/",
        f"frame-ancestors 'self' {hub.tls_url}",
    ]


@pytest.mark.slow
def test_a_pages_reports_are_bounded(hub, visitor):
    visitor.enter(hub.api, hub.other)
    for bad in (b"{", b"{}", b"[1]", b'[{"kind": "error", "text": 1}]', b"[" * 100_000):
        assert visitor.post("/.truss/problems", content=bad).status_code == 400
    many = [{"kind": "error", "text": f"{n} \ud800" + "é" * 2100, "page": "/"} for n in range(20)]
    many += [{"kind": "request", "text": str(n)} for n in range(100)]
    visitor.post("/.truss/problems", content=json.dumps(many)).raise_for_status()
    problems = wait_for(lambda: hub.api.ListPageProblems(preview_id=hub.other.id).problems, "the problems")
    assert len(problems) == 50 and max(len(each.text.encode()) for each in problems) <= 4096
    wait_for(lambda: 429 in [visitor.post("/.truss/problems", json=[]).status_code for _ in range(30)], "a refusal")


@pytest.mark.slow
def test_a_plain_page_says_why_there_is_no_other(hub, visitor):
    spare = start(hub, hub.shop, "spare")
    visitor.enter(hub.api, spare)
    hub.api.StopPreview(preview_id=spare.id)
    wait_for(lambda: "<h1>spare is stopped</h1>" in visitor.get("/", headers=PAGE).text, "the page to say so")
    assert visitor.get("/", headers={"host": "rebound.example"}).status_code == 404

    slow = declare(
        hub.root / "slow", more='[preview."slow"]\ncommand = "while [ ! -e go ]; do sleep 0.1; done; exit 3"'
    )
    preview = hub.api.StartPreview(place={"folder": slow.root}).preview
    link = hub.api.OpenPreview(preview_id=preview.id)
    assert "/.truss/land" in visitor.get(link.url, headers=PAGE).text
    assert "<h1>slow is starting</h1>" in visitor.get(link.origin, headers=PAGE).text
    slow.write({"go": ""})
    wait_for(lambda: "<h1>slow has exited</h1>" in visitor.get(link.origin, headers=PAGE).text, "the page to say so")


@pytest.mark.slow
def test_a_set_up_that_cannot_serve_previews_says_what_to_change(hub):
    url = "https://truss.example.test"
    with refused(Reason.UNSUPPORTED, "--preview-url"):
        hub.api.OpenPreview(preview_id=hub.web.id, web_origin=url)
    assert "--preview-url" in hub.trussctl("network", "set", "--public-url", url).stderr
    assert "--preview-url" in hub.trussctl("doctor", check=False).stdout
    for bad in (
        "https://preview.example.test",
        "*.example.test",
        "https://*.test",
        "https://*.a.test/b",
        "https://*.1.1",
    ):
        with refused(Reason.INVALID, "not a wildcard"):
            hub.api.UpdateNetwork(preview_url=bad)
    for bad in ("14100", "80-90", "5-4", "60000-70000"):
        with refused(Reason.INVALID, "not a range"):
            hub.api.UpdateNetwork(preview_ports=bad)
    assert "https" in hub.api.UpdateNetwork(preview_url="http://*.example.test").network.preview_problem

    assert not hub.api.UpdateNetwork(preview_url=" HTTPS://*.Example.test:443/").network.preview_problem
    assert "https://*.example.test" in hub.trussctl("network", "show").stdout
    origin = hub.api.OpenPreview(preview_id=hub.web.id, web_origin=url).origin
    assert origin.startswith("https://web-") and origin.endswith(".example.test")
    hub.api.UpdateNetwork(public_url="", preview_url="")


@pytest.mark.slow
def test_a_port_is_passed_on_only_when_there_is_no_other_and_its_preview_is_stopped(hub, visitor):
    spare, port = start(hub, hub.shop, "spare"), free_port()
    hub.api.UpdateNetwork(preview_ports=f"{port}-{port}")
    try:
        visitor.enter(hub.api, spare, web_origin=hub.tls_url)
        with refused(Reason.UNSUPPORTED, "--preview-ports"):
            hub.api.OpenPreview(preview_id=hub.web.id, web_origin=hub.tls_url)
        hub.api.StopPreview(preview_id=spare.id)
        link = hub.api.OpenPreview(preview_id=hub.web.id, web_origin=hub.tls_url)
        assert link.origin == visitor.link.origin and visitor.get("/").status_code == 401
        assert '"storage"' in visitor.get(link.url, headers=PAGE).headers["clear-site-data"]
        link = hub.api.OpenPreview(preview_id=hub.web.id, web_origin=hub.tls_url)
        assert "clear-site-data" not in visitor.get(link.url, headers=PAGE).headers
    finally:
        hub.api.UpdateNetwork(preview_ports="")


@pytest.mark.slow
def test_tailscale_serve_offers_each_preview_and_withdraws_it(hub, visitor):
    config = tailscale.install(hub, {"TCP": {}, "Web": {}})
    url = hub.api.UpdateNetwork(tailscale_serve=True).network.settings.tailscale_url
    assert "<h1>web</h1>" in visitor.enter(hub.api, hub.web, web_origin=url).text
    port = port_of(visitor.link)
    assert visitor.link.origin == f"https://{tailscale.NAME}:{port}"
    served = json.loads(config.read_text())["Web"][f"{tailscale.NAME}:{port}"]
    assert served["Handlers"]["/"]["Proxy"] == f"http://127.0.0.1:{port}"
    hub.api.UpdateNetwork(tailscale_serve=False)
    assert json.loads(config.read_text()) == {"TCP": {}, "Web": {}}


@pytest.mark.slow
def test_sign_ins_and_origins_outlive_the_hub_and_say_when_the_host_is_away(hub, visitor):
    origins = []
    for route in ({}, {"web_origin": hub.tls_url}, {"by_port": True}):
        visitor.enter(hub.api, hub.web, **route)
        origins.append(visitor.link.origin)
    hub.kill_hub()
    if has_ipv6_loopback():
        with socket.create_server(("::1", int(hub.home.preview_port.read())), family=socket.AF_INET6):
            hub.start_hub()
            with refused(Reason.PORT_TAKEN, "Stop whatever else"):
                hub.api.OpenPreview(preview_id=hub.web.id)
    else:
        hub.start_hub()
    assert hub.api.OpenPreview(preview_id=hub.web.id).origin == origins[0]
    for origin in origins:
        wait_for(lambda origin=origin: "<h1>web</h1>" in visitor.get(origin).text, "the page")
    assert current(hub, hub.web).start_time == hub.web.start_time

    hub.api.UpdateNetwork(listen={"values": []})
    with pytest.raises(httpx.TransportError):
        visitor.get(origins[1])
    hub.node.terminate()  # it ends its previews
    wait_for(lambda: not hub.api.ListHosts().hosts[0].online, "the host to be offline")
    assert "Its host is offline" in visitor.get(origins[0], headers=PAGE).text
