"""Which weights stand behind a model's name, as far as can be learnt without a paid call."""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from harness.core.calls import Model, Reply, Request
from harness.errors import user_error
from harness.models.function import in_thread
from harness.models.remote.errors import Transient
from harness.specs.model import ModelSpec

if TYPE_CHECKING:
    from harness.models.remote.client import Client

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_RECHECK_S = 1
_RECHECK_SHARE = 0.05
"""Of a run's time, at most, as calls wait for the server's answer."""


class Weights:
    async def identity(self) -> str:
        """Changes when the weights do. Empty if they are unknown."""
        return ""


class LocalWeights(Weights):
    """A folder's files, or a hub model's revision."""

    def __init__(self, spec: ModelSpec) -> None:
        self._source = spec.model
        self._lock = asyncio.Lock()
        self._identity: str | None = None

    async def identity(self) -> str:
        async with self._lock:
            if self._identity is None:
                self._identity = await in_thread(self._look)
        return self._identity

    def _look(self) -> str:
        if (folder := Path(self._source).expanduser()).is_dir():
            return _stamps(sorted(file.resolve() for file in folder.glob("*") if file.is_file()))
        from huggingface_hub import hf_hub_download

        try:  # The file lies in a folder that is named after the commit.
            return Path(hf_hub_download(self._source, "config.json")).parent.name
        except Exception:  # Loading the model meets the same error, and explains it.
            return ""


class ServedWeights(Weights):
    """What Ollama, llama.cpp and vLLM say of a model. Asked again as the run goes on."""

    def __init__(self, spec: ModelSpec, client: "Client", must_stay: bool = True) -> None:
        self._must_stay = must_stay
        self._spec = spec
        self._client = client
        self._lock = asyncio.Lock()
        self._host = urlsplit(spec.base_url or "").hostname
        self._identity = ""
        self._asked_at: int | None = None
        """The client's count of interruptions when the server last answered."""
        self._due = 0.0
        self._tells = spec.provider in ("openai", "ollama") and self._host != "api.openai.com"

    async def identity(self) -> str:
        restarted = self._asked_at != self._client.interruptions
        if self._tells and (restarted or time.monotonic() > self._due):
            waits_for_another = self._lock.locked()
            async with self._lock:
                if not waits_for_another:
                    with suppress(Transient):  # The server is down, which its calls will report.
                        await self._refresh()
        return self._identity

    async def _refresh(self) -> None:
        began = time.monotonic()
        asked_at = self._client.interruptions
        found = await self._ask()
        if self._must_stay and found and self._identity not in ("", found):
            raise user_error(
                f"{self._spec.name} at {self._spec.base_url} has other weights than when this "
                "run began",
                "serve the first weights again and resume, or start a new run",
            )
        self._identity = found or self._identity
        self._asked_at = asked_at
        self._tells = bool(self._identity)
        self._due = began + max(_RECHECK_S, (time.monotonic() - began) / _RECHECK_SHARE)

    async def _ask(self) -> str:
        from harness.models.remote.ollama import listed_model, server_root

        spec = self._spec
        client = self._client
        entry = {} if spec.provider == "ollama" else await self._entry()
        if entry.get("owned_by") == "llamacpp":
            return self._of_llama_cpp(entry, await client.look_up(f"{server_root(spec)}/props"))
        if entry.get("owned_by") == "vllm" and entry.get("root") != entry.get("id"):
            return str(entry.get("root") or "")
        if spec.provider == "ollama" or ":" in str(entry.get("id")):  # Ollama's names have a tag.
            return str((await listed_model(client, spec, "/api/tags")).get("digest") or "")
        return ""

    async def _entry(self) -> dict[str, Any]:
        """The model in the server's list. llama.cpp serves its one model under any name."""
        match await self._client.look_up(self._spec.url("models")):
            case {"data": [{"owned_by": "llamacpp"} as only]}:
                return dict(only)
            case {"data": list(entries)}:
                names = (self._spec.model, f"{self._spec.model}:latest")
                return next(
                    (e for e in entries if isinstance(e, dict) and e.get("id") in names), {}
                )
        return {}

    def _of_llama_cpp(self, entry: dict[str, Any], props: Any) -> str:
        """It gives no digest, so this takes the file's path, its size and the chat template."""
        if not (isinstance(props, dict) and isinstance(meta := entry.get("meta"), dict)):
            return ""
        if props.get("role") == "router":  # Its details come and go as models are loaded.
            return ""
        path = Path(str(props.get("model_path")))
        stamp = ""
        if self._host in _THIS_MACHINE and path.is_absolute():
            with suppress(OSError, ValueError):  # The server may be in a container.
                stamp = _stamps([path])
        facts = [str(path), meta.get("size"), meta.get("n_params"), props.get("chat_template")]
        return json.dumps(facts) + stamp


def _stamps(files: list[Path]) -> str:
    return "".join(f"{file}{file.stat().st_mtime_ns}" for file in files)


class SameWeights:
    """Stops the run if its server begins to answer with other weights."""

    def __init__(self, model: Model, weights: Weights) -> None:
        self._model = model
        self._weights = weights

    async def reply(self, request: Request) -> Reply:
        await self._weights.identity()
        reply = await self._model.reply(request)
        await self._weights.identity()
        return reply
