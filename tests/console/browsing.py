"""Two ways to use the console: in a browser by keyboard alone, and over plain HTTP."""

import re

import httpx2

SLOW = 60_000


class Tab:
    """It never clicks. Whatever it uses, it must reach with the Tab key."""

    def __init__(self, page):
        self.page, self.faults, self.addresses = page, [], []
        page.set_default_timeout(SLOW)
        page.on("pageerror", self.faults.append)
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.accept()))
        page.on("console", lambda said: "Security" in said.text and self.faults.append(said.text))
        page.on("request", lambda request: self.addresses.append(request.url.partition("#")[0]))

    def sign_in(self, key):
        self.page.goto("/")
        self.type("Access key", key)
        self.follow("Sign in with the key")

    def type(self, label, text):
        self._reach(self._scope().get_by_label(label).locator("visible=true").first)
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)

    def choose(self, label, option):
        self._reach(self._scope().get_by_role("combobox", name=label).first)
        self.page.keyboard.type(option)

    def tick(self, label):
        self._reach(self._scope().get_by_role("checkbox", name=label).first)
        self.page.keyboard.press("Space")

    def press(self, name, row=None):
        """A button or a link, in the row or item that holds the text `row`."""
        scope = self._scope().locator("tr, li", has_text=row) if row else self._scope()
        button, link = (scope.get_by_role(it, name=name, exact=True) for it in ("button", "link"))
        self._reach(button.or_(link).first)
        self.page.keyboard.press("Enter")

    def follow(self, name, row=None):
        with self.page.expect_navigation():
            self.press(name, row)
        self.page.locator(".working").wait_for(state="detached")

    def confirm(self, name, submit=None, row=None):
        self.press(name, row)
        self.follow(submit or name)

    def download(self, name):
        with self.page.expect_download() as saved:
            self.press(name)
        return saved.value.path().read_text("utf-8-sig")

    def text(self, selector="main"):
        return self.page.locator(selector).first.inner_text()

    def violations(self):
        from axe_playwright_python.sync_playwright import Axe

        found = Axe().run(self.page).response["violations"]
        return [
            (self.page.url, one["id"], [node["target"] for node in one["nodes"]])
            for one in found
            if one["impact"] in ("serious", "critical")
        ]

    def _scope(self):
        dialog = self.page.locator("dialog[open]")
        return dialog if dialog.count() else self.page

    def _reach(self, control):
        """Step back from it and press Tab, which lands on it only if it is in the tab order."""
        if control.evaluate("it => it.matches('dialog :focus-visible')"):
            return  # Opening the dialog led there, and a step back would leave the page.
        control.focus()
        self.page.keyboard.press("Shift+Tab")
        self.page.keyboard.press("Tab")
        assert control.evaluate("it => it.matches(':focus-visible')"), control


class Plain:
    """A browser without the script: cookies, and forms with their token."""

    def __init__(self, site, **headers):
        self.http = httpx2.Client(base_url=site.url, headers=headers, timeout=120)
        self.get = self.http.get
        self.read_token("/")

    def read_token(self, path):
        page = self.http.get(path, follow_redirects=True).text
        self.csrf = re.search(r'name="csrf" value="(\w+)"', page)[1]
        return self

    def post(self, path, /, **fields):
        return self.http.post(path, data={"csrf": self.csrf, **fields})

    def submit(self, path, /, **fields):
        """The page that the form leads to."""
        answer = self.post(path, **fields)
        assert answer.status_code == 303, answer.text
        return self.finished(answer.headers["location"])

    def finished(self, path):
        """With the content that the script would ask for."""
        page = self.get(path, follow_redirects=True)
        return (
            self.get(page.url, headers={"X-Console": "1"}) if "empty working" in page.text else page
        )

    def sign_in(self, key):
        self.read_token("/").submit("/console/sign-in", key=key)
        return self.read_token("/")

    def open(self, link):
        self.submit("/console/me/open", ticket=link.partition("#")[2])
        return self.read_token("/console/me")
