"""The viewer and the report as a person uses them, in Chromium."""

import json
import os
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

import harness
from harness.labelling.queue import Queue
from harness.reports.text import dollars, number
from harness.viewer import export
from tests.conftest import KEY, command_line, write
from tests.labels.people import labels_on, stored_rows, waiting
from tests.runs.batch_server import BatchServer, completion, usual
from tests.viewer import help_desk, sums


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def listed(page):
    return page.locator("tbody [data-row]")


def open_report(page, run, **keywords):
    path, requested = Path("report.html").resolve(), []
    harness.report(run, path, **keywords)
    page.goto("about:blank")
    page.on("request", lambda request: requested.append(request.url))
    page.goto(path.as_uri())
    assert requested == [path.as_uri()]


def test_from_the_list_to_a_verdicts_line_by_keyboard(page, view):
    run = sums.run()
    page.goto(view().at())
    assert "token" not in page.url
    expect(page.locator("tbody tr")).to_contain_text(number(run.score))
    page.keyboard.press("j")
    press(page, "Enter")
    expect(page.locator(".chip small")).to_have_text(["40", "10", "1", "1", "0"])
    page.locator(".chip", has_text="Wrong").click()
    expect(listed(page)).to_have_text([f"s{n}" for n in range(0, 40, 4)])
    page.keyboard.press("j")
    page.keyboard.press("j")
    press(page, "Enter")
    press(page, "]")
    expect(page.locator("h1")).to_have_text("s8")
    # The reply starts with "Nothing", which is not where its "No" was read.
    assert page.locator("mark").evaluate("mark => mark.nextSibling.data") == "\n\n"
    expect(page.locator(".mono .text")).to_contain_text("Question: 8 + 8 Reference: 16")
    press(page, "Escape")
    expect(listed(page)).to_have_count(10)


def test_filters_live_in_the_address_and_say_when_the_server_is_gone(page, view):
    sums.run(data=sums.rows(120))
    page.goto((viewer := view()).at("/run/a?q=%2B&page=3"))
    listed(page).first.click()
    page.wait_for_url("**/sample/**")
    press(page, "Escape")
    expect(page.locator("#count")).to_have_text("101–120 of 120")
    page.get_by_label("Search").fill("strasse")
    expect(page.locator("#count")).to_have_text("1–50 of 118")
    page.get_by_label("Search").fill("+ 11")
    page.get_by_label("Field").select_option("parity=even")
    page.get_by_label("Verdict").select_option("Yes")
    expect(listed(page)).to_have_text(["s110", "s114", "s118"])
    page.reload()
    expect(listed(page)).to_have_text(["s110", "s114", "s118"])
    viewer.process.terminate()
    viewer.process.wait()
    page.locator(".chip", has_text="Wrong").click()
    expect(page.locator("#status")).to_contain_text("offline")


def test_the_report_shows_what_the_viewer_does(page, view):
    run = help_desk.run_graders()
    queue = Queue(run, grader="helpful")
    items = waiting(queue, first=24)
    queue.store.add([queue.label(i, "Yes", who, "a note") for i in items for who in ("Ann", "Ben")])
    disputed = [item.record.id for item in items if item.grade.choice == "No"]
    steps = [
        lambda: page.locator(".chip", has_text="Disagreeing").click(),
        lambda: page.locator(".slices a").first.click(),
        lambda: page.get_by_label("quotes").select_option("wrong"),
        lambda: page.get_by_label("Search").fill("ORDER 2"),
        lambda: page.locator("[data-sort='score.helpful']").click(),
        lambda: page.get_by_label("Search").fill("Is it true"),  # Only the judge's prompt has this.
    ]
    figures = ".chip small, .figure, .corrected .number, .slices .number"

    page.goto(view().at("/run/graders?by=meta.topic"))
    expect(page.locator(".slices a").first).to_have_text("billing")
    expect(page.locator(".annotators")).to_contain_text("Ann and Ben")
    shown, rows = page.locator(figures).all_inner_texts(), []
    for step in steps:
        step()
        page.wait_for_load_state()
        page.reload()
        rows.append(listed(page).all_inner_texts())
    assert sorted(rows[0]) == sorted(disputed) and len(rows[1]) == 20 and rows[-1] == []
    assert len({tuple(each) for each in rows}) == len(steps)

    open_report(page, run, by="meta.topic")
    assert page.locator(figures).all_inner_texts() == shown
    listed(page).get_by_text(disputed[0], exact=True).click()
    expect(page.locator("dialog .labels")).to_contain_text("a note")
    page.keyboard.press("Escape")
    for step, expected in zip(steps, rows, strict=True):
        step()
        expect(listed(page)).to_have_text(expected)


def test_a_sets_report_filters_each_eval_and_survives_back(page):
    run = sums.run_set()
    open_report(page, run)
    expect(page.locator(".figure")).to_contain_text([number(r.score) for r in (run, *run.parts)])
    expect(page.locator(".counts").first).to_contain_text("staged")
    assert "This file lists" not in page.content()
    first = page.locator("#eval-1")
    first.locator(".chip", has_text="Wrong").click()
    expect(listed(page)).to_have_count(10 + 40)
    listed(page).first.click()
    page.keyboard.press("]")
    expect(page.locator("dialog h1")).to_have_text("s4")
    expect(page.locator("dialog mark")).to_have_text("No")
    page.goto("about:blank")
    page.go_back()
    lit = first.locator(":checked[name=mark]").input_value()
    expect(listed(first)).to_have_count(10 if lit else 40)


@pytest.mark.parametrize("limit", [("MAX_RECORDS", 12), ("MAX_BYTES", 10_000)])
def test_a_large_report_keeps_its_problems_and_says_what_is_left_out(page, monkeypatch, limit):
    monkeypatch.setattr(export, *limit)
    open_report(page, run := sums.run())
    ids = listed(page).all_inner_texts()
    assert {"s7", "s9", "s0", "s1"} <= set(ids) and len(ids) < 20
    expect(page.get_by_text("This file lists")).to_contain_text(f"{len(ids)} of the 40 samples")
    expect(page.locator(".figure")).to_contain_text(number(run.score))


def test_labels_are_corrected_and_undone_in_order(page, view):
    run = help_desk.run()
    order = [entry.id for entry in Queue(run).entries]

    def standing():
        return {label.id: (label.choice, label.note) for label in labels_on(run)}

    page.goto(view().at("/label/desk?who=Zoë"))
    expect(page.locator("#question")).to_contain_text("Is it true to the policy?")
    page.get_by_label("Note").fill("a slip: 1 or 2")
    page.keyboard.press("Enter")
    with page.expect_navigation():
        page.keyboard.down("2")
    page.keyboard.down("2")  # A held key gives one label.
    page.keyboard.up("2")
    press(page, "1")
    assert standing() == {order[0]: ("No", "a slip: 1 or 2"), order[1]: ("Yes", "")}
    page.locator("#earlier summary").click()
    with page.expect_navigation():
        page.get_by_role("link", name=order[0], exact=True).click()
    press(page, "1")
    expect(page.locator("#saved")).to_have_text(f"Saved: {order[0]} is Yes")
    expect(page.locator("#item")).to_have_text(order[2])
    expect(page.locator("#wanted")).to_contain_text("2 labelled")
    press(page, "u")
    assert standing() == {order[0]: ("No", "a slip: 1 or 2"), order[1]: ("Yes", "")}
    press(page, "u")
    assert list(standing()) == [order[0]]
    press(page, "u")
    assert standing() == {}
    expect(page.locator("#item")).to_have_text(order[0])
    expect(page.get_by_label("Note")).to_have_value("a slip: 1 or 2")


def test_two_annotators_then_a_review(page, view):
    run = sums.run()
    queue = Queue(run)
    items = waiting(queue, first=30)
    queue.store.add([queue.label(item, "Yes", "Ann") for item in items])
    page.goto((viewer := view()).at("/label/a?who=Ann"))
    expect(page.locator("#progress")).to_have_text("30 done, 9 left")
    page.get_by_label("Annotator").fill("Ben")
    with page.expect_navigation():
        page.get_by_role("button", name="No").click()
    assert stored_rows()[-1]["annotator"] == "Ben"
    [cookie] = [each for each in page.context.cookies() if each["name"] == "who"]
    assert cookie["expires"] > 0
    page.goto(viewer.at("/label/a"))
    with page.expect_navigation():
        page.get_by_label("Second opinion").check()
    for item, key in zip(items, "112", strict=False):
        expect(page.locator("#item")).to_have_text(item.record.id)
        press(page, key)
    assert [label.annotator for label in labels_on(run)][30:] == ["Ben"] * 4

    press(page, "r")
    press(page, "2")
    assert stored_rows()[-1]["drawn"] == "disagreement"
    press(page, "s")
    expect(page.locator(".annotators h2")).to_contain_text("n = 3")
    expect(page.locator(".agreement h2")).to_contain_text("n = 31")
    corrected = number(harness.correct(run)["corrected"]["value"])
    expect(page.locator(".corrected .number").last).to_contain_text(corrected)


def test_labelling_a_grader_a_criterion_and_changed_answers(page, view):
    graders, rubric = help_desk.run_graders("runs/x/graders"), help_desk.run_rubric("runs/y/rubric")
    old, new = help_desk.run("runs/old"), help_desk.run("runs/new", help_desk.large)
    page.goto((viewer := view()).at("/label/x/graders"))
    with page.expect_navigation():
        page.get_by_label("Grader").select_option("quotes")
    press(page, "2")
    assert [("quotes", x.choice) for x in labels_on(graders, grader="quotes")] == [
        ("quotes", "incorrect")
    ]
    page.goto(viewer.at("/label/y/rubric"))
    criterion = page.locator("#criterion b").inner_text()
    expect(page.locator("#question")).to_contain_text(f"Does this hold? {criterion}")
    press(page, "1")
    assert [label.criterion for label in labels_on(rubric)] == [criterion]
    page.goto(viewer.at("/compare/new?baseline=old"))
    press(page, "l")
    for _ in range(2):
        assert not {"small", "large"} & {*page.inner_text("main").replace(":", " ").split()}
        press(page, "2" if "90 days" in page.inner_text(".chat") else "1")
    [before], [after] = labels_on(old), labels_on(new)
    assert (before.id, before.choice, after.choice) == (after.id, "No", "Yes")


def test_two_runs_side_by_side_and_their_history(page, view):
    changed = {"30 + 30": "about 59", "4 + 4": "8"}
    sums.run("runs/z")
    sums.run("runs/b", lambda prompt: changed.get(prompt) or sums.model(prompt))
    page.goto(view().at())
    for key in "jxjx":
        page.keyboard.press(key)
    press(page, "c")
    expect(page.locator("#sides a")).to_have_text(["z", "b"])
    expect(listed(page)).to_have_text(["s30", "s4"])
    page.keyboard.press("j")
    press(page, "Enter")
    expect(page.locator("h2 .tag")).to_have_text(["Yes", "No"])
    expect(page.locator(".diff :is(del, ins)")).to_have_text(["60", "about 59"])
    press(page, "]")
    expect(page.locator("h1")).to_have_text("s4")
    press(page, "h")
    page.keyboard.press("j")
    press(page, "Enter")
    press(page, "y")
    expect(listed(page)).to_have_text(["2. b", "1. z"])
    expect(page.locator(".scatter circle")).to_have_count(2)


def test_a_conversation_reads_as_a_chat(page, view):
    help_desk.run_agent()
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto((viewer := view()).at('/run/agent?q="city": "Paris"'))
    expect(page.locator("tbody .clamp").first).to_have_text("It arrived broken.")
    listed(page).click()
    calls = ['find {"city": "Paris"}', 'refund {"amount": 400}']
    expect(page.locator(".chat .call")).to_have_text(calls)
    expect(page.locator(".tool .text").first).to_have_text('{"order": 7, "paid": 40}')
    expect(page.locator(".call.wrong mark")).to_have_text(["40", "400"])
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 1)
    expect(page.get_by_text("Say so briefly.")).to_be_hidden()
    expect(page.locator(".markdown h2")).to_have_text("## Done")
    page.keyboard.press("m")
    expect(page.locator(".markdown")).to_be_hidden()
    expect(page.locator(".text.raw")).to_be_visible()
    assert all(url.startswith((viewer.root, "data:")) for url in requested)


def test_a_table_of_models_and_their_ranking(page, view):
    table = help_desk.run_table()
    ratings = harness.rank(battles=help_desk.run_ranking(table))["ratings"]
    viewer = view()
    for show in (lambda: page.goto(viewer.at("/run/table")), lambda: open_report(page, table)):
        show()
        expect(page.locator("#models [data-row]")).to_have_text(["large", "medium", "small"])
        expect(page.locator("#cost .legend small")).to_have_text(["1 large", "2 medium", "3 small"])
        page.locator("#grid .tag.wrong").first.click()
        expect(page.locator(".diff ins").first).to_contain_text("Please ask")
    ranking = harness.Run("runs/ranking")
    for show in (lambda: open_report(page, ranking), lambda: page.goto(viewer.at("/run/ranking"))):
        show()
        values = [str(round(each["value"])) for each in ratings.values()]
        expect(page.locator(".cards").first.locator(".number")).to_contain_text(values)
        assert page.locator(".figure").count() == 0  # The mean of shuffled battles is no score.
    page.locator("#grid [data-row]").first.click()
    expect(page.locator("#count")).to_have_text("1–3 of 3")


@contextmanager
def running(*arguments, **environment):
    line = command_line("harness-run", *arguments, "--cache", "off", "--out", "runs/live")
    with subprocess.Popen(line, stderr=subprocess.DEVNULL, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize("engine", ["http", "batch", "ray"])
def test_a_live_run_updates_to_its_end(page, view, engine):
    if engine == "ray":
        pytest.importorskip("ray")
    server, released = BatchServer(), threading.Event()
    server.paused = engine == "batch"

    def held(body):
        if not body["messages"][0]["content"].endswith("q1"):
            released.wait(200)
        return usual(body)

    server.answer = held
    write("registry/data/quiz.jsonl", [{"input": f"q{n}", "ideal": "right"} for n in range(5)])
    write("registry/evals/quiz.yaml", "quiz: {dataset: quiz.jsonl, grader: {type: includes}}")
    flags = {"http": [], "batch": ["--batch"], "ray": ["--engine", "ray"]}[engine]
    page.goto(view().at())
    expect(page.get_by_text("No runs yet")).to_be_visible()
    settings = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY, "RAY_AUTH_MODE": "disabled"}
    settings |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        tempfile.TemporaryDirectory(prefix="r", ignore_cleanup_errors=True) as short_path,
        running("quiz", "solver", *flags, RAY_TMPDIR=short_path, **settings) as process,
    ):
        try:
            expect(page.locator(".tag.running")).to_be_visible(timeout=120_000)
            listed(page).click()
            expect(listed(page)).to_have_count(0 if engine == "batch" else 1, timeout=180_000)
            page.locator("h1").select_text()
            expect(page.locator("#status")).to_contain_text("paused")
            page.evaluate("getSelection().empty()")
        finally:
            server.paused = False
            released.set()
        expect(listed(page)).to_have_count(5, timeout=120_000)
        expect(page.locator(".tag.running")).to_have_count(0, timeout=120_000)
        expect(page.locator(".figure")).to_contain_text("0.800")
        assert process.wait(120) == 0
    server.shutdown()
    server.server_close()


def test_an_open_page_follows_a_resume(page, view):
    down = [True]

    def model(prompt):
        return sums.model(prompt) if down else "14"

    sums.run(model=model)
    page.goto(view().at("/run/a?mark=failed"))
    expect(listed(page)).to_have_text(["s7"])
    down.clear()
    sums.run(model=model)
    expect(listed(page)).to_have_count(0)
    expect(page.locator(".tag.incomplete")).to_have_count(0)


def test_hostile_text_stays_text_on_every_page(page, view):
    run = sums.run_hostile("runs/a")
    sums.run_hostile("runs/b #?%&'", "No")

    def check():
        assert "<script>document.title='owned'</script>" in page.inner_text("main")
        assert "{{ 7 * 7 }}\\u202e" in page.inner_text("main")
        assert page.locator("body :is(script:not([type]), img)").count() == 0
        assert page.title() != "owned"

    page.goto(view().at())
    for keys in (["j", "x", "j", "x", "c"], ["j", "Enter"], ["h"], ["j", "Enter"], ["j", "Enter"]):
        check()
        for key in keys[:-1]:
            page.keyboard.press(key)
        press(page, keys[-1])
    for key in "yl1r":
        check()
        press(page, key)
    check()
    open_report(page, run)
    listed(page).click()
    check()


def test_no_page_is_wider_than_a_phone_and_the_theme_is_remembered(page, view):
    sums.run(model=lambda prompt: "x" * 500)
    sums.run("runs/b")
    sums.run_set()
    help_desk.run_rubric()
    help_desk.run_graders()
    viewer = view()
    page.set_viewport_size({"width": 360, "height": 700})
    paths = ["", "run/a", "run/set", "run/set/staged", "run/graders", "sample/a?id=s1", "label/a"]
    for path in [*paths, "history/a", "compare/b?baseline=a", "compare/b?baseline=a&id=s1"]:
        assert page.goto(viewer.at(f"/{path}")).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.set_viewport_size({"width": 1280, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.goto(viewer.at("/run/rubric"))
    assert listed(page).first.bounding_box()["y"] < 1000  # Each sample has a criterion of its own.
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 20, 22)")
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 247, 245)")


@contextmanager
def slow_link(page):
    """Holds back every label until the block ends."""
    held = []
    page.route("**/label/**", lambda route: held.append(route))
    yield
    for _ in range(100):  # The first request may take a while on a busy machine.
        page.wait_for_timeout(100)
        if held:
            break
    assert len(held) == 1  # The others wait their turn in the page.
    page.unroute("**/label/**")


def test_quick_keys_over_a_slow_link_store_what_was_meant(page, view):
    run = sums.run()
    first, second, third = (item.record.id for item in waiting(Queue(run), first=3))

    def standing():
        return {label.id: label.choice for label in labels_on(run)}

    def quickly(keys):
        with page.expect_navigation(), slow_link(page):
            for key in keys:
                page.keyboard.press(key)

    page.goto(view().at("/label/a?who=Ann"))
    quickly("11")
    assert (standing(), len(stored_rows())) == ({first: "Yes"}, 1)
    quickly("2u")
    assert standing() == {first: "Yes"}
    expect(page.locator("#item")).to_have_text(second)
    quickly("1u2")
    assert standing() == {first: "Yes", second: "No"}
    quickly("12s")
    assert standing() == {first: "Yes", second: "No", third: "No"}
    expect(page.locator(".chip").first).to_be_visible()


def test_undo_is_the_named_persons_and_a_kept_label_takes_its_note(page, view):
    run = sums.run()
    page.goto(view().at("/label/a?who=Ann"))
    press(page, "1")
    page.get_by_label("Annotator").fill("Ben")
    press(page, "Enter")
    press(page, "2")
    page.get_by_label("Annotator").fill("Ann")
    page.get_by_label("Annotator").blur()
    press(page, "u")
    assert [label.annotator for label in labels_on(run)] == ["Ben"]
    press(page, "1")
    page.locator("#earlier summary").click()
    with page.expect_navigation():
        page.locator("#earlier a").click()
    page.get_by_label("Note").fill("on second thought")
    with page.expect_navigation():
        page.get_by_role("button", name="Keep my label").click()
    assert (labels_on(run)[-1].choice, labels_on(run)[-1].note) == ("Yes", "on second thought")
    with page.expect_navigation():
        page.get_by_label("Second opinion").check()
    press(page, "s")
    press(page, "l")
    expect(page.get_by_label("Second opinion")).to_be_checked()
    expect(page.locator("#wanted")).to_contain_text("Ann has given 0 second opinions")


def test_one_click_lists_a_graders_failures_in_its_weakest_slice(page, view):
    run = help_desk.run_graders(by="meta.topic")
    billing = [each for each in run if each.sample["meta"]["topic"] == "billing"]
    wrong = [each.id for each in billing if not each.named_grades["helpful"].passed]
    viewer = view()
    for show in (lambda: page.goto(viewer.at("/run/graders")), lambda: open_report(page, run)):
        show()
        page.locator(".grader-slices a").first.click()
        expect(listed(page)).to_have_text(wrong)


def test_ticks_outlast_a_search_and_the_keys_close_in_place(page, view):
    for name in ("first", "second"):
        sums.run(f"runs/{name}")
    page.goto((viewer := view()).at())
    for name in ("first", "second"):
        page.get_by_label("Search").fill(name)
        expect(page.locator("tbody tr")).to_have_count(1)
        page.get_by_label(f"Compare {name}").check()
    page.get_by_role("button", name="Compare two").click()
    expect(page.locator("#sides a")).to_have_text(["first", "second"])
    page.goto(viewer.at("/sample/first?id=s1"))
    page.keyboard.press("?")
    page.keyboard.press("Escape")
    expect(page.locator("#keys")).to_be_hidden()
    assert "/sample/" in page.url


def test_the_browser_is_opened_with_an_address_that_works_once(page):
    sums.run()
    write("browser", '#!/bin/sh\necho "$1" > opened.tmp && mv opened.tmp opened\n')
    Path("browser").chmod(0o755)
    environment = os.environ | {"BROWSER": str(Path("browser").resolve())}
    line = command_line("harness", "view", "--port", 0)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            printed = process.stderr.readline()
            while not Path("opened").exists() and process.poll() is None:
                page.wait_for_timeout(50)
            address = Path("opened").read_text().strip()
            assert address.partition("token=")[2] not in printed
            page.goto(address)
            listed(page).click()
            expect(page.locator("h1")).to_contain_text("sums")
            with pytest.raises(HTTPError, match="403"):
                urlopen(address)
        finally:
            page.goto("about:blank")
            process.terminate()


def test_usage_costs_and_images_of_an_http_provider(page, view, monkeypatch):
    monkeypatch.setenv("SEER_KEY", KEY)
    server = BatchServer()
    server.answer = lambda body: completion("right")
    model = {
        "model": "seer",
        "provider": "ollama",
        "base_url": server.url,
        "api_key_env": "SEER_KEY",
    }
    write(
        "registry/models/m.yaml", json.dumps({"seer": model | {"price": {"input": 9, "output": 9}}})
    )
    image = {"type": "image_url", "image_url": {"url": help_desk.PIXELS}}
    asked = [{"role": "user", "content": [{"type": "text", "text": "What is it?"}, image]}]
    data = [{"id": "photo", "input": asked, "ideal": "right"}]
    try:
        run = harness.run({"grader": {"type": "includes"}}, "seer", data=data, out="runs/a")
    finally:
        server.shutdown()
        server.server_close()
    [use] = run.figures.usage.models
    page.goto(view().at())
    expect(page.locator("tbody tr")).to_contain_text(dollars(use.cost_usd))
    listed(page).click()
    expect(page.locator(".sections")).to_contain_text(f"{use.input_tokens:,} tokens in")
    listed(page).click()
    expect(page.locator("main img")).to_have_js_property("naturalWidth", 1)
    expect(page.locator(".chat h2")).to_contain_text(f"seer · {use.output_tokens} token")
    assert run.score == 1 and use.cost_usd > 0


def test_a_double_tap_gives_one_label_and_a_name_being_typed_is_kept(page, view):
    run = sums.run()
    page.goto(view().at("/label/a?who=Ann"))
    with page.expect_navigation():
        page.evaluate("""() => [0, 100].forEach((ms) =>
            setTimeout(() => document.querySelector("[value=Yes]").click(), ms))""")
    assert len(labels_on(run)) == 1
    with page.expect_navigation(), slow_link(page):
        page.keyboard.press("1")
        page.get_by_label("Annotator").fill("Pa")
    page.keyboard.type("ul")
    expect(page.get_by_label("Annotator")).to_have_value("Paul")
    assert [label.annotator for label in labels_on(run)] == ["Ann", "Ann"]
