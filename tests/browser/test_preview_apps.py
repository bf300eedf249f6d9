"""Real dev servers in the pane: Vite, with and without frameworks, and Django."""

import contextlib
import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.pane import Pane
from tests.harnesses.rigs.mm import MmRig
from tests.hosts.remote import Remote, second_loopback
from tests.previews.serving import declaring
from tests.support import pinned
from tests.support.cards import new_project
from tests.support.scripted_model import ScriptedModel, Step
from tests.support.stack import Stack
from tests.support.waiting import wait_for
from tests.support.worktrees import WorktreeChat

VITE_SHOP = {
    ".gitignore": "node_modules\n.vite\n",
    "index.html": """<!doctype html><html lang="en"><title>Shop</title>
<meta name="viewport" content="width=device-width">
<h1>Refund</h1><p>Total <b class="total"></b></p><input aria-label="Coupon">
<script type="module" src="/main.js"></script>""",
    "main.js": """import * as price from "./price.js";
const show = ({ total }) => { document.querySelector(".total").textContent = total; };
show(price);
import.meta.hot.accept("./price.js", show);
import.meta.hot.on("vite:ws:connect", () => { document.body.className = "hot"; });
""",
    "price.js": 'export const total = "$9.99";\n',
}
DJANGO_SHOP = {
    ".gitignore": "*.sqlite3\n__pycache__\n",
    "manage.py": """import os, sys
from django.core.management import execute_from_command_line
os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
execute_from_command_line(sys.argv)
""",
    "settings.py": """DEBUG = True
SECRET_KEY = "for the tests"
ROOT_URLCONF = "urls"
LOGIN_URL = "/login/"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.sqlite3"}}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
LOADERS = {"loaders": ["django.template.loaders.filesystem.Loader"]}
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["pages"], "OPTIONS": LOADERS}]
""",
    "urls.py": """from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.shortcuts import render
from django.urls import path

def sign_in(request):
    for name in {"buyer", "seller"} - set(User.objects.values_list("username", flat=True)):
        User.objects.create_user(name, password="secret")
    return LoginView.as_view(template_name="login.html")(request)

home = login_required(lambda request: render(request, "home.html", {"who": request.user}))
urlpatterns = [path("", home), path("login/", sign_in)]
""",
    "pages/login.html": '<!doctype html><form method="post">{% csrf_token %}{{ form }}<button>Log in</button></form>',
    "pages/home.html": "<!doctype html><h1>Hello, {{ who }}</h1>",
}
FRAMEWORKS_SHOP = {
    ".gitignore": ".vite\n",
    "vite.config.mjs": """import { svelte } from "@sveltejs/vite-plugin-svelte";
import react from "@vitejs/plugin-react";
import vue from "@vitejs/plugin-vue";
export default { cacheDir: ".vite", plugins: [react(), vue(), svelte({ configFile: false })] };
""",
    "index.html": """<!doctype html><div id="react"></div><div id="vue"></div><div id="svelte"></div>
<script type="module" src="/src/main.jsx"></script>""",
    "src/main.jsx": """import { createRoot } from "react-dom/client";
import { mount } from "svelte";
import { createApp } from "vue";
import Basket from "./Basket.vue";
import Offer from "./Offer.svelte";
import Total from "./Total.jsx";

createRoot(document.querySelector("#react")).render(<Total />);
createApp(Basket).mount("#vue");
mount(Offer, { target: document.querySelector("#svelte") });
""",
    "src/Total.jsx": """// Compiled, these lines stand elsewhere.


export default function Total() {
  return (
    <p>
      Total <b>From React</b>
    </p>
  );
}
""",
    "src/Basket.vue": "<template>\n  <p>Basket <b>From Vue</b></p>\n</template>\n",
    "src/Offer.svelte": "<p>\n  Offer\n  <b>From Svelte</b>\n</p>\n",
}


class Shops:
    """A hub whose agent is the real mm, and a second host once that is asked for."""

    def __init__(self, root, model, closing):
        self.root, self.model, self._closing = root, model, closing
        self.stack = self._fitted(Stack(root / "hub"))
        self.stack.start().api.UpdateNetwork(listen={"values": [second_loopback()]})
        self._box = None

    def _fitted(self, stack):
        self._closing.enter_context(contextlib.closing(stack))
        stack.link("node", pinned.node())
        self.agent = MmRig(stack, self.model)
        return stack

    def project(self, name, command, files):
        return new_project(self.root / name, {**files, "truss.toml": declaring(web=command)})

    def vite_project(self, name):
        return self.project(name, f"{pinned.program('vite')} --port $PORT", VITE_SHOP)

    def chat(self, project, title, remote=False):
        session, choice = {"harness": "mm", "approval_mode": "APPROVAL_MODE_ALL"}, {}
        if remote:
            self._box = self._box or self._fitted(Remote(self.root / "box", self.stack, "box")).join()
            here = self.stack.api.CreateSession(harness="mm", folder=project.root).session
            session |= {"host_id": "box", "folder": ""}
            choice = {"project_id": here.project_id}
        chat = WorktreeChat.start(self.stack, project, title=title, session=session, **choice)
        folder = chat.until(lambda work: work.folder, "its folder").folder
        assert folder.startswith(str(self.root / ("box" if remote else "hub")))
        return chat

    def script(self, name, command):
        """What a prompt must say for the agent to run this."""
        return self.model.script(name, *self.agent.shell(command), Step("Done."))

    def run(self, chat, name, command):
        api = self.stack.api
        api.wait_turn(api.SendPrompt(session_id=chat.chat_id, text=self.script(name, command)).turn)

    def told(self, name):
        """The prompt with which the model was given that script."""
        call = wait_for(lambda: next((call for call in self.model.calls if call.script == name), None), "the model")
        return json.dumps(call.body["messages"][-1], ensure_ascii=False).replace("\\n", "\n").replace('\\"', '"')


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    with contextlib.ExitStack() as closing:
        yield Shops(tmp_path_factory.mktemp("shops").resolve(), closing.enter_context(ScriptedModel()), closing)


def at_work(pane, coupon):
    """Leaves in the page what a reload would lose."""
    expect(pane.page.locator(".total")).to_have_text("$9.99")
    expect(pane.page.locator("body.hot")).to_be_attached()
    pane.page.get_by_label("Coupon").fill(coupon)
    pane.in_page("window.loaded = 'once'")


def shows(pane, total):
    expect(pane.page.locator(".total")).to_have_text(total)
    assert pane.in_page("window.loaded") == "once"


def test_a_picked_element_reaches_the_model_and_its_edit_appears_without_a_reload(shops, open_workspace):
    pane = Pane.beside(open_workspace(shops.stack), shops.chat(shops.vite_project("one"), "Round refunds"))
    at_work(pane, "SPRING")
    pane.point()
    pane.page.locator(".total").click()
    pane.send(f"A cent is missing. {shops.script('cent', 'sed -i.old s/9.99/10.00/ price.js')}")

    told = shops.told("cent")
    assert "A cent is missing." in told
    assert '> Page: /\n    > Selector: b.total\n    > Text: $9.99\n    > HTML: <b class="total">$9.99</b>' in told
    shows(pane, "$10.00")
    expect(pane.page.get_by_label("Coupon")).to_have_value("SPRING")


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_vite_runs_in_two_worktrees_on_two_hosts_and_a_phone_sees_one_over_tls(shops, open_workspace):
    project = shops.vite_project("two")
    near, far = shops.chat(project, "Near"), shops.chat(project, "Far", remote=True)
    at_desk = [Pane.beside(open_workspace(shops.stack), chat) for chat in (near, far)]
    phone = open_workspace(shops.stack, phone=True, ignore_https_errors=True, service_workers="block")
    phone.url = phone.url.replace("http://127.0.0.1", f"https://{second_loopback().replace('::1', '[::1]')}")
    in_hand = Pane.beside(phone, far)
    for pane in (*at_desk, in_hand):
        at_work(pane, "SPRING")
    assert in_hand.in_page("[location.protocol, innerWidth]") == ["https:", 390]
    assert not in_hand.box.evaluate("box => box.scrollWidth > box.clientWidth")

    shops.run(near, "near", "sed -i.old s/9.99/1.00/ price.js")
    shows(at_desk[0], "$1.00")
    in_hand.button("Point at something").tap()
    expect(in_hand.page.locator("truss-outline")).to_be_attached()
    in_hand.page.locator(".total").tap()
    expect(in_hand.note).to_be_in_viewport(ratio=1)
    in_hand.send(f"Make it two. {shops.script('far', 'sed -i.old s/9.99/2.00/ price.js')}")
    assert "> Selector: b.total\n    > Text: $9.99" in shops.told("far")
    shows(in_hand, "$2.00")
    shows(at_desk[1], "$2.00")
    shows(at_desk[0], "$1.00")


def give_password(page, name):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill("secret")
    page.get_by_role("button", name="Log in").click()


def log_in(pane, name):
    expect(pane.address).to_have_value("/login/?next=/")
    give_password(pane.page, name)
    expect(pane.page.get_by_role("heading")).to_have_text(f"Hello, {name}")
    expect(pane.address).to_have_value("/")


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("route", ["loopback", "tls"])
def test_django_keeps_a_login_for_each_of_two_worktrees_in_one_browser(shops, open_workspace, route):
    manage = f"{pinned.program('django').with_name('python')} manage.py"
    project = shops.project(f"django-{route}", f"{manage} migrate && {manage} runserver $PORT", DJANGO_SHOP)
    near, far = shops.chat(project, "Near"), shops.chat(project, "Far", remote=True)
    ui = open_workspace(shops.stack, phone=route == "tls", ignore_https_errors=True, service_workers="block")
    ui.expect_errors("404 (Not Found)", "Blocked autofocusing")  # a tab's icon, and Django's form in a frame
    if route == "tls":
        ui.url = ui.url.replace("http://127.0.0.1", f"https://{second_loopback().replace('::1', '[::1]')}")
    log_in(Pane.beside(ui, near), "buyer")
    pane = Pane.beside(ui, far)
    log_in(pane, "seller")

    pane.point()
    pane.page.get_by_role("heading").click()
    pane.send(f"Be warmer. {shops.script(route, 'sed -i.old s/Hello/Welcome/ pages/home.html')}")
    assert "> HTML: <h1>Hello, seller</h1>" in shops.told(route)
    wait_for(lambda: "Welcome" in (far.worktree / "pages/home.html").read_text(), "the edit")
    pane.button("Reload the page").click()
    expect(pane.page.get_by_role("heading")).to_have_text("Welcome, seller")
    with ui.context.expect_page() as opened:
        pane.button("Open in a tab").click()
    if route == "loopback":  # there a browser keeps a frame's cookies apart from a tab's
        give_password(opened.value, "seller")
    expect(opened.value.get_by_role("heading")).to_have_text("Welcome, seller")
    assert opened.value.evaluate("opener") is None

    pane = Pane.beside(ui, near)
    expect(pane.page.get_by_role("heading")).to_have_text("Hello, buyer")
    pane.button("Log").click()
    expect(pane.log).to_contain_text(re.compile(r'"POST /login/\S* HTTP/1.1" 302'))


@pytest.mark.slow
@pytest.mark.timeout(400)
def test_react_vue_and_svelte_tell_where_an_element_was_written(shops, open_workspace):
    vite = pinned.program("frameworks")
    project = shops.project("frameworks", f"{vite} --configLoader native --port $PORT", FRAMEWORKS_SHOP)
    (project / "node_modules").symlink_to(vite.parents[1])
    project.commit({})
    pane = Pane.beside(open_workspace(shops.stack), shops.chat(project, "Three in one"))
    expect(pane.page.get_by_text("From React")).to_be_visible(timeout=180_000)
    for name, source in {"React": "src/Total.jsx:7", "Vue": "src/Basket.vue", "Svelte": "src/Offer.svelte:3"}.items():
        pane.point()
        pane.page.get_by_text(f"From {name}").click()
        expect(pane.note.locator("summary")).to_have_text(source)
        pane.send(f"Look here. {shops.model.script(name, Step('Seen.'))}")
        assert f"> Source: {source}\n" in shops.told(name)
