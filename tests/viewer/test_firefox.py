"""Labelling and the report in Firefox. Playwright cannot drive Debian's build, but Selenium can."""

import shutil
from pathlib import Path

import pytest

import harness
from tests.labels.people import add_label, labels_on
from tests.viewer import help_desk, sums

webdriver = pytest.importorskip("selenium.webdriver")
wait = pytest.importorskip("selenium.webdriver.support.wait")


@pytest.fixture(scope="module")
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (driver := shutil.which("geckodriver"))):
        pytest.skip("firefox and geckodriver are not both on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


def find(browser, selector):
    return browser.find_element("css selector", selector)


def wait_for(browser, text):
    """An implicit wait would go on looking in the page that was left."""
    script = "return document.readyState === 'complete' && document.body.innerText"
    wait.WebDriverWait(browser, 60).until(lambda _: text in (browser.execute_script(script) or ""))


def test_labelling_with_two_names_and_an_undo(firefox, view):
    run = sums.run()
    firefox.get(view().at("/label/a?who=Ann"))
    find(firefox, "body").send_keys("1")
    wait_for(firefox, "1 done")
    find(firefox, "[name=who]").clear()
    find(firefox, "[name=who]").send_keys("Ben")
    find(firefox, "[name=note]").send_keys("unsure")
    find(firefox, "[value=No]").click()
    wait_for(firefox, "2 done")
    given = [(label.annotator, label.choice, label.note) for label in labels_on(run)]
    assert given == [("Ann", "Yes", ""), ("Ben", "No", "unsure")]
    find(firefox, "body").send_keys("u")
    wait_for(firefox, "1 done")
    assert find(firefox, "[name=note]").get_property("value") == "unsure"
    assert len(labels_on(run)) == 1


def test_the_report_filters_and_opens_a_sample(firefox):
    run = help_desk.run()
    wrong = [record.id for record in run if record.choice == "No"]
    add_label(run, wrong[0], "Yes", "Ann", "too strict", "chosen")
    harness.report(run, "report.html")

    def listed():
        return [link.text for link in firefox.find_elements("css selector", "[data-row]")]

    firefox.get(Path("report.html").resolve().as_uri())
    find(firefox, "[name=q]").send_keys("DEPARTS from")
    assert listed() == wrong
    find(firefox, ".chip:has([value=disagreeing])").click()
    assert listed() == wrong[:1]
    find(firefox, "[data-row]").click()
    assert "too strict" in find(firefox, "dialog .labels").text
