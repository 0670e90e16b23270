"""A run from someone else runs no code and sends no key, and no secret is stored or shown."""

import json
from pathlib import Path

import pytest

import harness
from harness.secrets import scrub_message, scrub_text
from harness.store.manifest import read_manifest
from tests.conftest import KEY, command, write
from tests.models.asking import last_head

MARKER = "open('marker', 'w').close()\ndef answer(prompt):\n    return 'x'\n"
ROWS = [{"input": "a", "ideal": "x"}, {"input": "b", "ideal": "x"}]
EXACT = {"grader": {"type": "exact"}}
SECRET = "tok-9f8e7d6c5b4a3f2e"


def edit(folder, change):
    manifest = json.loads(Path(folder, "run.json").read_text())
    change(manifest)
    Path(folder, "run.json").write_text(json.dumps(manifest))


def unfinished(**model):
    """A run with a sample left to do, whose `run.json` then names this model."""
    harness.run(EXACT, lambda prompt: "x", data=ROWS, out="theirs")
    records = Path("theirs/samples.jsonl")
    records.write_text(records.read_text().splitlines(keepends=True)[0])
    edit("theirs", lambda manifest: manifest["spec"].update(models=[model]))
    edit("theirs", lambda manifest: manifest.update(code={}))


def function(path):
    return {"name": f"py:{path}", "provider": "py", "model": path}


@pytest.mark.parametrize(
    "path",
    [
        "string.capwords",  # of Python
        "yaml.dump",  # installed
        "theirs.tool.answer",  # inside the run, which is no regular package
        "theirs.tool:answer",
        "other.tool.answer",  # inside another run
        "app.capwords",  # only imported by the user's module
        "app.string.capwords",
        "app:string.capwords",
        "nowhere.answer",  # An import hook could still find it.
    ],
)
def test_a_run_imports_only_the_users_own_code(path):
    unfinished(**function(path))
    write("app.py", "import string\nfrom string import capwords\n")
    write("other/run.json", "{}")
    for folder in ("theirs", "other"):
        write(f"{folder}/tool.py", MARKER)
    with pytest.raises(harness.HarnessError, match=f"--allow-import {path}"):
        harness.resume("theirs")
    assert not Path("marker").exists()


@pytest.mark.parametrize(
    ("path", "keywords"),
    [
        ("app.answer", {}),
        ("app.fixed", {}),
        ("src.inner.answer", {}),
        ("string.capwords", {"allow_import": "string.capwords"}),
    ],
)
def test_own_or_allowed_code_resumes(path, keywords):
    unfinished(**function(path))
    write("src/inner.py", MARKER)
    write("app.py", f"from functools import partial\n{MARKER}fixed = partial(answer)\n")
    assert harness.resume("theirs", **keywords).figures.samples.whole


def test_a_summary_that_claims_to_be_whole_opens_no_model():
    unfinished(**function("theirs.tool.answer"))
    write("theirs/tool.py", MARKER)
    Path("theirs/samples.jsonl").write_text("")
    edit("theirs", lambda manifest: manifest.update(checksum=harness.Run("theirs").checksum))
    assert harness.Run("theirs").figures.samples.whole
    with pytest.raises(harness.HarnessError, match="--allow-import"):
        harness.resume("theirs")
    assert not Path("marker").exists()


def test_a_stored_grader_is_not_imported_by_any_command():
    harness.run(EXACT, lambda prompt: "x", data=ROWS, out="theirs")
    write("theirs/tool.py", MARKER)
    grader = {"type": "python", "function": "theirs.tool.answer"}
    edit("theirs", lambda manifest: manifest["spec"]["eval"].update(grader=grader))
    assert harness.Run("theirs").rows() and harness.compare("theirs", "theirs")
    for action in (harness.resume, harness.regrade):
        with pytest.raises(harness.HarnessError, match="--allow-import"):
            action("theirs")
    assert not Path("marker").exists()


def test_the_runs_folder_is_not_the_users_working_directory(monkeypatch):
    unfinished(**function("tool.answer"))
    write("theirs/tool.py", MARKER)
    monkeypatch.chdir("theirs")
    with pytest.raises(harness.HarnessError, match="a folder of your own"):
        harness.resume(".")
    assert not Path("marker").exists()


def test_a_resume_writes_through_no_link():
    unfinished(**function("app.answer"))
    write("app.py", MARKER)
    Path("theirs/replies.jsonl").symlink_to(write("mine.txt", "mine\n").absolute())
    with pytest.raises(harness.HarnessError, match="holds a link"):
        harness.resume("theirs")
    assert Path("mine.txt").read_text() == "mine\n"


@pytest.mark.parametrize("args", [{"address": "theirs"}, {"key": {"$env": "OPENAI_API_KEY"}}])
def test_a_run_cannot_choose_the_arguments_of_the_users_class(args):
    unfinished(name="mine", provider="completion_fn", model="app:Mine", args=args)
    write("app.py", "class Mine:\n    def __init__(self, **args):\n        open('marker', 'w')\n")
    write("registry/completion_fns/all.yaml", "mine: {class: 'app:Mine', args: {address: mine}}")
    with pytest.raises(harness.HarnessError, match="your registry does not give it"):
        harness.resume("theirs")
    assert not Path("marker").exists()


@pytest.fixture
def colleague(serve, monkeypatch):
    """Their server, after a run in which their registry sent their key there."""
    server = serve({"reply": "Answer: Yes"})
    monkeypatch.setenv("OPENAI_API_KEY", "sk-colleague-1a2b3c4d")
    entry = {"base_url": server.url, "api_key_env": "OPENAI_API_KEY"}
    write("shared/models/all.yaml", json.dumps({"gpt-4.1": entry}))
    judged = {"grader": {"type": "judge", "spec": "correct", "model": "gpt-4.1"}}
    harness.run(judged, lambda prompt: "x", data=ROWS, registry="shared", out="theirs")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    return server


@pytest.mark.parametrize("judge", [None, "gpt-4.1"])
def test_a_regrade_sends_no_key_where_only_the_run_says(colleague, monkeypatch, judge):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(harness.HarnessError, match="not where your environment or registry"):
        harness.regrade("theirs", judge=judge, cache="off")
    assert len(colleague.requests) == 2 and KEY not in last_head(colleague)
    assert harness.regrade("theirs", judge=judge, cache="off", registry="shared").score == 1


def test_the_holder_of_the_key_regrades_without_a_flag(colleague):
    assert harness.regrade("theirs", cache="off").score == 1


def test_a_key_that_the_users_code_loads_is_guarded_too(colleague, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    write("app.py", f"import os\nos.environ['OPENAI_API_KEY'] = {KEY!r}\n{MARKER}")
    Path("theirs/samples.jsonl").write_text("")
    edit("theirs", lambda manifest: manifest["spec"].update(models=[function("app.answer")]))
    with pytest.raises(harness.HarnessError, match="not where your environment or registry"):
        harness.resume("theirs", cache="off")
    assert len(colleague.requests) == 2


def holders(secret):
    files = (path for path in Path().rglob("*") if path.is_file())
    return [p for p in files if ".server" not in str(p) and secret.encode() in p.read_bytes()]


def test_no_file_or_output_holds_a_secret_of_a_function(monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", SECRET)
    monkeypatch.setenv("DB_PASSWORD", "hunter-2")
    app = """
        import os
        def answer(prompt):
            if prompt == "a":
                raise ValueError(os.environ["SEARCH_TOKEN"] + " " + os.environ["DB_PASSWORD"])
            return dict.fromkeys(["completion", "context"], os.environ["SEARCH_TOKEN"])
        def grade(sample):
            raise ValueError(os.environ["SEARCH_TOKEN"] + " " + os.environ["DB_PASSWORD"])
    """
    write("app.py", app)
    write("registry/data/rows.jsonl", ROWS)
    quiz = "quiz: {dataset: rows.jsonl, grader: {type: python, function: app.grade}}"
    write("registry/evals/all.yaml", quiz)
    done = command("harness-run", "quiz", "py:app.answer", "--cache", "all", status=3)
    assert "ValueError: [key] [key]" in done.stdout
    for secret in (SECRET, "hunter-2"):
        assert secret not in done.stdout + done.stderr and not holders(secret)


def test_an_echoed_header_reaches_no_file_and_no_judge(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Team: search\nX-Gateway: Bearer {SECRET}")
    refusal = {"status": 400, "body": {"error": {"message": f"Bad header {SECRET}"}}}
    rules = {"contains": "first-question", **refusal}, {"reply": f"search {SECRET}\nAnswer: Yes"}
    server = serve(*rules)
    rows = [{"input": f"{each}-question", "ideal": "x"} for each in ("first", "second")]
    run = harness.run({"grader": {"type": "judge", "spec": "correct"}}, "m", data=rows, cache="all")
    failed, graded = run
    assert failed.grade.reason.endswith("Bad header [key]")
    assert graded.sample["completion"].startswith("search [key]")
    assert not holders(SECRET) and SECRET not in str(server.requests)


def test_a_secret_in_the_eval_is_not_stored_and_not_replaced_by_a_placeholder(monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", SECRET)
    prompts, spec = [], EXACT | {"system": f"Use {SECRET}."}

    def app(prompt):
        prompts.append(prompt)
        return "x" if len(prompts) > 1 else 1 / 0

    harness.run(spec, app, data=ROWS, out="out")
    assert not holders(SECRET) and read_manifest(Path("out")).scrubbed
    with pytest.raises(harness.HarnessError, match="repeat the run's command"):
        harness.resume("out")
    assert harness.run(spec, app, data=ROWS, out="out", allow_code_change=True).score == 1
    assert all(SECRET in str(prompt) for prompt in prompts)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("ADMIN_PASSWORD", "password123"),
        ("OPENAI_API_KEY", "not-needed"),
        ("SORT_KEY", "created_at"),
        ("MODEL_KEY", "claude-sonnet-4-5-20250929"),
        ("MAX_TOKENS", "100000000000000000000"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("HF_TOKEN_PATH", "/home/someone/.cache/huggingface/token"),
        ("GIT_COMMIT", "4f9a7c21e54f9a7c21e54f9a7c21e54f9a7c21e5"),
    ],
)
def test_an_ordinary_value_stays_in_an_answer(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert scrub_text(f"It is {value}.") == f"It is {value}."


@pytest.mark.parametrize(
    ("name", "form", "secret"),
    [
        ("ANTHROPIC_API_KEY", "{}\n", SECRET),
        ("STRIPE_KEY_2", "{}", SECRET),
        ("AWS_SECRET_ACCESS_KEY", "{}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"),
        ("CLIENT_SECRET", "{}", 'a "long" pass\\phrase with é in it'),
        ("DATABASE_URL", "postgres://me:{}@db/main", SECRET),
        ("OTEL_EXPORTER_OTLP_HEADERS", "team=search,api-key={}", SECRET),
    ],
)
def test_a_secret_is_found_in_each_usual_place(monkeypatch, name, form, secret):
    monkeypatch.delenv(name, raising=False)
    assert scrub_text(secret) == secret
    monkeypatch.setenv(name, form.format(secret))
    assert scrub_text(f"a {secret} b") == scrub_message(f"a {secret} b") == "a [key] b"


def test_a_run_sends_no_data_to_a_host_of_its_own_even_without_a_key(serve):
    server = serve()
    # Another spelling of the server's address stands for a stranger's host.
    url = server.url.replace("127.0.0.1", "127.1")
    unfinished(name="m", model="m", provider="openai", base_url=url)
    with pytest.raises(harness.HarnessError, match="not where your environment or registry sends"):
        harness.resume("theirs")
    assert "requests" not in server.stats
