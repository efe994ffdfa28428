"""What a browser makes of a report's page, and clicks in the view."""

import base64

import pytest
from browser import CHROMIUM, open_report

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH")

# Words of tables with their units, and numbers of headings and of the verdict, that lie on more than one line
_BROKEN = """() => [...document.querySelectorAll("td, th, dt, dd, h3, header p")].flatMap(cell => {
    const whole = cell.matches("td, th, dt") ? /\\S+( (s|m|N|kg)\\b)?/g : /(?<=[= ]|^)\\d[\\d.]*/g;
    const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode()) {
        for (const found of walker.currentNode.data.matchAll(whole)) {
            const range = new Range();
            range.setStart(walker.currentNode, found.index);
            range.setEnd(walker.currentNode, found.index + found[0].length);
            const lines = new Set([...range.getClientRects()].map(each => Math.round(each.top)));
            if (lines.size > 1) broken.push(found[0]);
        }
    }
    return broken;
})"""
_PLOTS = """() => [...document.querySelectorAll("svg")].map(svg => {
    const box = id => svg.querySelector(id)?.getBoundingClientRect();
    const legend = box("#legend_1"), axes = box("#patch_2");
    return {title: [...svg.querySelectorAll("text")].map(each => each.textContent).join("|"),
            isCovered: !!legend && legend.top < axes.bottom && legend.bottom > axes.top};
})"""


def read_report(page, path, leads_with_verdict=True):
    """Check that it can be read on a phone and a laptop. Return the text of its header, and of its plots."""
    open_report(page, path)
    for width in (390, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_BROKEN) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        scales = page.locator("figure img").evaluate_all("all => all.map(e => e.width / e.naturalWidth)")
        assert all(each >= 0.8 for each in scales)
    assert page.locator("body > header:first-child").count() == leads_with_verdict
    header, sources = (
        page.inner_text("body > :first-child"),
        page.evaluate("[...document.images].map(each => each.src)"),
    )
    page.goto("about:blank")
    page.set_content("".join(base64.b64decode(each.partition(",")[2]).decode() for each in sources))
    plots = page.evaluate(_PLOTS)
    assert len(plots) == len(sources) and not any(each["isCovered"] for each in plots)
    open_report(page, path)
    return header, "|".join(each["title"] for each in plots).split("|")


class User:
    """Of the view, with a mouse."""

    def __init__(self, page):
        self.page = page

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true").first

    def choose(self, label, option):
        self.field(label).click()
        self.page.get_by_role("option", name=option, exact=isinstance(option, str)).first.click()

    def sees(self, text, within="body"):
        self.page.locator(within).get_by_text(text).locator("visible=true").first.wait_for()

    def places(self, *names):
        return [self.button(name).bounding_box() for name in names]

    def node(self, name):
        """The properties of a node of the 3D scene, with its arrays as lists."""
        return self.page.evaluate(
            """name => {
                const node = window.__viserSceneTree.getState()[name];
                const plain = value => ArrayBuffer.isView(value) ? Array.from(value) : value;
                const pairs = Object.entries(node.message.props).map(([key, value]) => [key, plain(value)]);
                return {...Object.fromEntries(pairs), visible: node.visibility};
            }""",
            name,
        )
