"""One model's batches at its provider: upload, submit, poll and collect."""

import json
import math
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any

import httpx2
import msgspec
import openai
from openai.types import Batch, BatchError

from harness.core.calls import CallFailed
from harness.errors import user_error
from harness.models.remote.client import Client
from harness.models.remote.errors import ServerError, Transient
from harness.scale.batch import calls as batch_calls
from harness.scale.batch.calls import BATCHES, Calls, Submission
from harness.secrets import scrub_json
from harness.specs.model import ModelSpec

_ENDED = ("completed", "failed", "expired", "cancelled")
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*)")
_SHRINKING = 3
"""After this many refusals in a row, the size of our batches is not the cause."""
_QUEUE_FULL = "token_limit_exceeded"
_REFUSALS = 12
_LONGEST_PATIENCE = 240
"""At one poll a minute, a queue that stays full is waited for about 16 hours."""
SCRUBBED = "harness_scrubbed"
"""Marks a stored result from which a secret was removed."""
_EXPIRY = {"anchor": "created_at", "seconds": 30 * 24 * 3600}
"""The longest allowed. Azure keeps only 500 files that never expire."""


class _Line(msgspec.Struct):
    url: Any


class BatchApi:
    def __init__(
        self, spec: ModelSpec, client: Client, calls: Calls, note: Callable[[str], None]
    ) -> None:
        self._spec = spec
        self._client = client
        self._calls = calls
        self._note = note
        self._sdk = client.for_files()
        self._most_tokens = math.inf
        """What our open batches may hold. Only a refusal shows the account's limit."""
        self._refusals = 0
        self._patience = 0
        """Polls to let pass before the next submission, since the queue was full."""
        self._expiry: Any = _EXPIRY

    async def advance(self, submitting: bool) -> None:
        """Collects what has ended, and submits what fits. After `Transient`, call it again."""
        try:
            for batch in self._open():
                await self._poll(batch, submitting)
            self._patience = max(0, self._patience - 1)
            while not self._patience and await self._submit():
                pass
        except openai.APIStatusError as error:
            refused = error.status_code in (400, 422) and "expires_after" in str(error.body)
            if refused and self._expiry:
                self._expiry = openai.omit  # The next poll submits without it.
                return
            raise self._meaning(error) from None
        except (openai.APIError, httpx2.HTTPError, ValueError) as error:
            raise Transient(self._client.shown(str(error.__cause__ or error))) from None

    async def close(self) -> None:
        await self._sdk.close()

    def _open(self) -> list[Submission]:
        return [batch for batch in self._calls.submissions() if batch.model == self._spec.name]

    async def _submit(self) -> bool:
        load = sum(batch.tokens for batch in self._open())
        ids: list[str] = []
        tokens = 0
        route: Any = None
        with TemporaryFile() as file:
            for id, size, line in self._calls.queued(self._spec.name):
                url = msgspec.json.decode(line, type=_Line).url
                route = route or url
                if url != route:
                    continue  # A batch goes to one API, so this call waits for the next batch.
                if (load or ids) and load + tokens + size > self._most_tokens:
                    if load:  # Wait for room, rather than submit many small batches.
                        return False
                    break
                too_large = ids and file.tell() + len(line) > batch_calls.MOST_BYTES
                if too_large or len(ids) == batch_calls.MOST_REQUESTS:
                    break
                file.write(line)
                ids.append(id)
                tokens += size
            if not ids:
                return False
            file.seek(0)
            upload = await self._sdk.files.create(
                file=("calls.jsonl", file), purpose="batch", expires_after=self._expiry
            )
        # Saved first: after a crash, the file's id tells whether the batch was created.
        name = self._spec.name
        batch = Submission(upload.id, None, name, upload.created_at, tokens, load + tokens)
        self._calls.save(batch, ids)
        try:
            created = await self._sdk.batches.create(
                input_file_id=upload.id,
                endpoint=route,
                completion_window="24h",
                output_expires_after=self._expiry,
            )
        except openai.BadRequestError as error:
            if _QUEUE_FULL not in str(error.body):
                raise
            # Azure refuses at once, where OpenAI creates a batch that fails.
            self._calls.release(batch, again=True)
            self._make_room(batch, self._client.shown(error.message))
            with suppress(openai.APIError):
                await self._sdk.files.delete(upload.id)
            return False
        except openai.NotFoundError:  # The server has no Batch API, so no batch was created.
            self._calls.release(batch, again=False)
            raise
        self._calls.save(batch._replace(id=created.id))
        self._note(f"Submitted {len(ids):,} calls to {name} as {created.id}.")
        return True

    async def _poll(self, batch: Submission, submitting: bool) -> None:
        if batch.id:
            found = await self._sdk.batches.retrieve(batch.id)
        elif created := await self._created_from(batch):
            found = created
            batch = batch._replace(id=created.id)
            self._calls.save(batch)
        else:
            self._calls.release(batch, again=submitting)
            return
        if found.status not in _ENDED:
            return
        if found.request_counts and found.request_counts.completed and not found.output_file_id:
            raise Transient(f"{found.id} has replies, but no file of them")
        errors = (found.errors and found.errors.data) or [BatchError()]
        code = errors[0].code
        message = self._client.shown(errors[0].message or "no reply")
        if code == _QUEUE_FULL:
            self._calls.release(batch, again=submitting)
            self._make_room(batch, message)
            return
        if self._refusals > _SHRINKING:  # Others had filled the queue, and it has room again.
            self._most_tokens = math.inf
        self._refusals = 0
        for file in filter(None, (found.output_file_id, found.error_file_id)):
            async for line in self._lines(file):
                self._take(batch, line)
        status = 404 if code == "model_not_found" else 500
        self._calls.end(batch, status, f"the batch ended as {found.status}: {message}")

    def _make_room(self, refused: Submission, message: str) -> None:
        if refused.load > self._most_tokens and refused.load > refused.tokens:
            return  # It was submitted under an earlier, higher limit, so it shows nothing new.
        if (refusals := self._refusals + 1) == _REFUSALS:
            fix = "resume when the account's other batches have ended"
            raise user_error(f"{self._spec.name}'s batch queue is full: {message}", fix)
        stated = _QUEUE_LIMIT.search(message)
        # Our counts are estimates, and the account's other batches share the limit.
        room = 0.8 * int(stated[1].replace(",", "")) if stated else math.inf
        if room >= refused.load:
            room = refused.load / 2
        self._most_tokens = min(self._most_tokens, room)
        self._refusals = refusals
        if refused.load == refused.tokens:  # None of ours is open, so others may fill the queue.
            self._patience = min(2 ** (refusals - 1), _LONGEST_PATIENCE)
            self._note(f"The batch queue of {self._spec.name} is full. Waiting for room.")

    async def _created_from(self, batch: Submission) -> Batch | None:
        async for listed in self._sdk.batches.list(limit=100):  # The newest come first.
            if listed.input_file_id == batch.file:
                return listed
            if listed.created_at < batch.uploaded - 60:
                break
        return None

    async def _lines(self, file: str) -> AsyncIterator[bytes]:
        """The file's lines. `iter_lines` would also split at Unicode separators inside JSON."""
        async with self._sdk.files.with_streaming_response.content(file) as response:
            with TemporaryFile() as copy:
                async for chunk in response.iter_bytes():
                    copy.write(chunk)
                copy.seek(0)
                for line in copy:
                    yield line

    def _take(self, batch: Submission, line: bytes) -> None:
        try:
            clean = scrub_json(line)
            item = json.loads(clean.decode(errors="replace"))
            id = str(item["custom_id"])
            response = item.get("response") or {}
            status = int(response.get("status_code") or 500)
            result = response.get("body") or {"error": item.get("error")}
            if clean is not line:
                result[SCRUBBED] = True
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return  # Its call counts as unanswered.
        self._calls.answer(batch, id, status, json.dumps(result))

    def _meaning(self, error: openai.APIStatusError) -> Exception:
        said = ServerError.read(error.status_code, error.body, error.response.headers)
        shown = self._client.shown(said.message)
        at = self._spec.base_url
        if said.status in (404, 405) and any(batch.id for batch in self._open()):
            fix = f"use the key that submitted it; to give it up, delete the run's {BATCHES}"
            return user_error(f"{at} no longer has a batch of this run ({shown})", fix)
        meaning = said.exception(self._spec, shown)
        if said.status in (404, 405) or isinstance(meaning, CallFailed):
            cause = f"{at} takes no batch (HTTP {said.status}: {shown})"
            return user_error(cause, "run it with --no-batch")
        return meaning
