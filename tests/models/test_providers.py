"""Names to endpoints, and where keys go."""

import asyncio
import os
import socket
from base64 import b64encode

import pytest

from harness.core.calls import Reply
from harness.errors import HarnessError
from harness.models.providers import judge_from_environment, model_spec
from harness.models.remote.client import Client
from tests.conftest import KEY
from tests.models.asking import ask, ask_all, error, last_head, spec
from tests.models.scripted import scripted

HOME = "http://127.0.0.1:9/v1"


@pytest.mark.parametrize(
    ("name", "provider", "model", "url", "key"),
    [
        ("Qwen/Qwen3-8B", "openai", "Qwen/Qwen3-8B", HOME, "OPENAI_API_KEY"),
        ("llama3.2:3b", "openai", "llama3.2:3b", HOME, "OPENAI_API_KEY"),
        ("ft:gpt-4o:org", "openai", "ft:gpt-4o:org", HOME, "OPENAI_API_KEY"),
        ("openai:hf:x", "openai", "hf:x", HOME, "OPENAI_API_KEY"),
        ("ollama:llama3.2:3b", "ollama", "llama3.2:3b", "http://localhost:11434/v1", None),
        ("anthropic:c", "anthropic", "c", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        ("azure:d", "azure", "d", "https://x.example/openai/v1", "AZURE_OPENAI_API_KEY"),
        ("hf:org/name", "hf", "org/name", None, None),
        ("py:app.main:ask", "py", "app.main:ask", None, None),
    ],
)
def test_name_forms(monkeypatch, name, provider, model, url, key):
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://x.example/")
    found = model_spec(name)
    assert (found.name, found.provider, found.model) == (name, provider, model)
    assert (found.base_url, found.api_key_env) == (url, key)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434"),
        ("box:1", "http://box:1"),
        ("https://box/", "https://box"),
        ("https://box/ollama/v1", "https://box/ollama"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:1", "http://127.0.0.1:1"),
        (":1", "http://localhost:1"),
        ("::", "http://[::1]:11434"),
        ("[::]:1", "http://[::1]:1"),
        ("[fd00::2]", "http://[fd00::2]:11434"),
    ],
)
def test_ollama_host(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert model_spec("ollama:m").base_url == f"{url}/v1"


@pytest.mark.parametrize(
    "url", ["box:8000", "http://me:secret@box", "http://box?key=secret", "http://box:x", "http://["]
)
def test_a_bad_address_is_refused_and_not_shown(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(HarnessError, match="base_url") as caught:
        model_spec("m")
    assert "secret" not in str(caught.value)


def test_a_prefix_needs_a_model():
    with pytest.raises(HarnessError, match="give the model's name"):
        model_spec("ollama:")


@pytest.mark.parametrize("name", ["anthropic:c", "gemini:g", "openrouter:o", "gpt-4.1"])
def test_a_hosted_model_needs_its_key_before_any_call(monkeypatch, name):
    monkeypatch.delenv("OPENAI_BASE_URL")
    hosted = model_spec(name)
    monkeypatch.delenv(hosted.api_key_env, raising=False)
    with pytest.raises(HarnessError, match=f"export {hosted.api_key_env}="):
        ask_all([], hosted)


def test_a_local_server_needs_no_key(serve, monkeypatch):
    server = serve()
    monkeypatch.delenv("OPENAI_API_KEY")
    assert isinstance(ask(), Reply)
    assert "authorization" not in last_head(server)


def test_the_openai_variables_go_only_to_their_own_endpoint(serve, monkeypatch):
    other, home = serve(), serve()
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", f"private-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private-team")
    monkeypatch.setenv("OTHER_KEY", "other-123\n")
    ask()
    assert all(part in last_head(home) for part in (KEY, "private-org_id", "private-team"))
    ask(model=spec(base_url=other.url))
    assert "authorization" not in last_head(other) and "private" not in last_head(other)
    ask(model=spec(base_url=other.url, api_key_env="OTHER_KEY"))
    assert "bearer other-123\r\n" in last_head(other) and "private" not in last_head(other)


def test_a_redirect_is_not_followed(serve):
    other = serve()
    serve({"status": 307, "headers": {"location": f"{other.url}/chat/completions"}})
    assert "redirects" in str(ask())
    assert other.requests == []


def test_an_echoed_key_is_hidden(serve):
    serve({"contains": "error", **error(400, "x" * 490 + KEY)}, {"reply": f"got {KEY}"})
    assert ask(role="judge").text == "got [key]"
    assert KEY[:7] not in str(ask("error"))


def test_a_stand_in_key_does_not_change_answers(serve, monkeypatch):
    serve({"reply": "anything goes"})
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    assert ask().text == "anything goes"


def test_a_key_cannot_add_a_header(serve, monkeypatch):
    serve()
    monkeypatch.setenv("OPENAI_API_KEY", "a\r\nX-More: b")
    with pytest.raises(HarnessError, match="copy the key again"):
        ask()


def test_an_api_version_stays_at_the_end_of_the_url(serve):
    server = serve()
    ask(model=spec(base_url=f"{server.url}?api-version=1"))
    assert last_head(server).startswith("post /v1/chat/completions?api-version=1 ")


@pytest.fixture
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
@pytest.mark.parametrize("exempt", ["127.0.0.1", "127.0.0.0/8"])
def test_the_proxy_variables_are_followed(serve, monkeypatch, no_proxies, variable, exempt):
    target, proxy = serve(), serve({"reply": "through the proxy"})
    monkeypatch.setenv(variable, proxy.url.removesuffix("/v1").replace("http://", "me:secret@"))
    assert ask(model=spec(base_url=target.url)).text == "through the proxy"
    assert f"proxy-authorization: basic {b64encode(b'me:secret').decode().lower()}" in last_head(
        proxy
    )
    monkeypatch.setenv("NO_PROXY", exempt)
    assert ask(model=spec(base_url=target.url)).text == "I do not know."


@pytest.mark.parametrize(
    "proxy",
    [
        "me:secret@127.0.0.1:{port}",
        "socks5://me:secret@127.0.0.1:{port}",
        "ftp://me:secret@127.0.0.1:{port}",
        "http://127.0.0.1:secret/@127.0.0.1:{port}",
    ],
)
def test_a_proxys_password_is_never_shown(serve, monkeypatch, no_proxies, proxy):
    target = serve()
    with socket.socket() as unheard, pytest.raises(HarnessError) as caught:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ALL_PROXY", proxy.format(port=unheard.getsockname()[1]))
        raise ask(model=spec(retries=0))
    assert "secret" not in str(caught.value) and target.requests == []


def test_files_are_sent_with_the_same_headers_as_calls(monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "private-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nauthorization: Bearer private")
    monkeypatch.setenv("OTHER_KEY", "other-123")

    async def list_batches(model):
        client = Client(model)
        async with client.for_files() as sdk:
            await sdk.batches.list()
        await client.close()

    with scripted(lambda call: {"data": []}) as server:
        asyncio.run(list_batches(spec(base_url=server.url, api_key_env="OTHER_KEY")))
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        asyncio.run(list_batches(spec()))
    other, home = (str(call.headers) for call in server.calls)
    assert "Bearer other-123" in other and "private" not in other
    assert "private-org" in home


def test_the_judge_from_the_environment(monkeypatch):
    assert judge_from_environment(model_spec) is None
    monkeypatch.setenv("OC_JUDGE_MODEL", "j")
    assert judge_from_environment(model_spec) == model_spec("j")
    monkeypatch.setenv("OC_JUDGE_API_BASE", "http://box/v1/chat/completions")
    judge = judge_from_environment(model_spec)
    assert (judge.base_url, judge.api_key_env) == ("http://box/v1", None)
    monkeypatch.setenv("OC_JUDGE_API_KEY", "secret")
    assert judge_from_environment(model_spec).api_key_env == "OC_JUDGE_API_KEY"
    monkeypatch.setenv("HARNESS_JUDGE", "hf:k")
    assert judge_from_environment(model_spec).model == "k"
