import pytest

from optimizer.report.folder import write_folder
from tests.support.results import HOSTILE, sample_result, sample_traces, with_drafts


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def report(tmp_path):
    def write(text="", **shape):
        result = with_drafts(sample_result(text=text, **shape), text)
        write_folder(result, tmp_path, sample_traces(result, text), {})
        return (tmp_path / "report.html").as_uri()

    return write


def test_a_reader_clicks_through_to_a_trace_and_nothing_loads_or_runs(browser, expect, report):
    address = report(HOSTILE, skills=2, queries=4)
    # Escaping must hold by itself, so the policy that would hide a lapse is switched off.
    page = browser.new_page(bypass_csp=True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    page.locator(".skill > summary").first.click()
    query = page.locator(".query").first
    expect(query.get_by_text("taken by invoices")).to_be_hidden()
    query.locator(".cell").first.click()
    expect(query.get_by_text("taken by invoices")).to_be_visible()
    query.get_by_text("Trace", exact=True).click()
    expect(query.locator("pre")).to_be_visible()
    expect(query.locator("pre")).to_contain_text("raw events<script>document.title='owned'")

    assert page.title().startswith("Improved")
    assert page.locator("script, img").count() == 0
    assert requests == [address]
    query.get_by_role("link").click()
    expect(page.locator("body")).to_contain_text("I sent it on.")


def test_the_policy_stops_a_script_even_if_one_got_in(browser, report, tmp_path):
    address, file = report(), tmp_path / "report.html"
    script = b"<main><script>document.title='owned'</script>"
    file.write_bytes(file.read_bytes().replace(b"<main>", script))
    page = browser.new_page()
    page.goto(address)
    assert page.locator("script").count() == 1
    assert page.title().startswith("Improved")


def test_the_keyboard_opens_a_query_and_hides_the_passes(browser, expect, report):
    page = browser.new_page()
    page.goto(report())
    page.locator("#notable").press("Space")
    expect(page.locator(".query:visible")).to_have_count(4 + 2)
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):  # past the two candidates
        page.keyboard.press(key)
    expect(page.locator(".query pre").first).to_be_visible()


def test_the_page_fits_a_phone_and_follows_the_colour_scheme(browser, report):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.goto(report(" " + "unbroken" * 30, skills=2, hosts=("claude-code", "codex")))
    page.evaluate("document.querySelectorAll('details').forEach(found => found.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, colour[4:-1].split(",")))

    assert brightness("dark") < 100 < 700 < brightness("light")
