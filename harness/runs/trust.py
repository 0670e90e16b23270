"""A run's folder is data: nothing in it can make us import code, or send a key or a file.

A stored spec is carried out only as far as the user's own command, registry, environment or
working directory stands behind it. So is a registry that only the run names.
"""

import hmac
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from harness.errors import HarnessError, user_error
from harness.models.function import import_object, is_installed
from harness.models.providers import judge_from_environment
from harness.registry.registry import Kind, Registry
from harness.runs.code import import_paths, module_of, source_of
from harness.runs.options import RunOptions
from harness.runs.resolve import Resolver
from harness.secrets import scrub_json
from harness.specs.model import ModelSpec
from harness.specs.run import RunSpec
from harness.store.manifest import MANIFEST
from harness.store.run import StoredRun

_MODEL_KINDS: tuple[Kind, ...] = ("models", "completion_fns", "solvers")
_DUMMY = "harness.compat.commands.dummy"


def check_trusted(
    spec: RunSpec, run: StoredRun, resolver: Resolver, options: RunOptions, calling: bool = True
) -> None:
    """`spec` comes, at least in part, from `run`. Without `calling`, no model will be opened."""
    _refuse_working_inside(run)
    own = Registry(options.registry)
    called = [model for _, model in spec.called(generating=not spec.regrades) if calling]
    # Not by `resolver`, in which the run's own registry may give the user's word another meaning.
    named = _entries(own, [model.name for model in called])
    if isinstance(options.judge, str):
        with suppress(HarnessError):
            named.append(own.model(options.judge))
    unnamed = [model for model in called if model not in named]
    permitted = {path.removeprefix("py:") for path in [*options.allow_import, *resolver.functions]}
    for model in unnamed:
        _check_arguments(model, named, permitted, run)
    permitted.update(import_paths(named, ()))
    with suppress(HarnessError):
        own_eval = own.eval(spec.eval.name)
        permitted.update(
            import_paths((), own_eval.named_graders.values()), own_eval.metric_functions
        )
    paths = import_paths(called, spec.eval.named_graders.values()) + spec.eval.metric_functions
    for path in paths:
        # A path with "<" stands for a function that was passed from Python, and is never imported.
        if path not in permitted and "<" not in path and not _is_users_own(path):
            raise user_error(
                f"the run names {path!r}, which is not in your working directory or registry",
                f"if you trust it to run on the run's data, add --allow-import {path}",
                run.path,
            )
    for model in (inner for each in unnamed for inner in each.with_inner_models()):
        # The user's code may yet set the variable, as from a `.env` file.
        if _key(model) or (model.api_key_env and paths) or _leaves_this_machine(model):
            _check_address(model, run, own, paths)


def has_nothing_to_call(run: StoredRun) -> bool:
    """Whether the run is finished. The records decide, as a stored summary may be false."""
    recorded = any(len(part.table) for part in run.parts)
    return recorded and run.counts.whole and not run.has_code_to_run


def check_resumable(run: StoredRun) -> None:
    """Resuming appends to the run's files, and sends its stored prompts and settings."""
    for part in run.parts:
        if link := next(filter(Path.is_symlink, part.path.iterdir()), None):
            cause = "a run that holds a link is not resumed, as it could write to any file"
            raise user_error(cause, "replace the link with a copy of the file", link)
        if part.manifest.scrubbed:
            fix = f"repeat the run's command with --out {run.path}"
            raise user_error("the eval held a secret, which was not stored", fix, part.path)


def as_stored(spec: RunSpec) -> RunSpec:
    """The spec as a manifest holds it: without secrets."""
    encoded = msgspec.json.encode(spec.model_dump(mode="json"))
    clean = scrub_json(encoded)
    return spec if clean is encoded else RunSpec.model_validate(msgspec.json.decode(clean))


def key_proofs(models: Iterable[ModelSpec]) -> list[str]:
    """Proofs that these models' keys were at hand.

    Only the holder of a key can make its proof, and the key cannot be had from it.
    """
    inner = (each for model in models for each in model.with_inner_models())
    return sorted({_proof(model) for model in inner if _key(model)})


def stored_registries(run: StoredRun) -> list[str]:
    return [path for path in run.manifest.registries if Path(path).is_dir()]


def _refuse_working_inside(run: StoredRun) -> None:
    """There, the run's files would pass for the user's own registry and modules."""
    here = Path.cwd().resolve()
    if not any(here.is_relative_to(folder) for folder in _run_folders(run.path.resolve())):
        return
    code = (file for file in here.rglob("*") if file.suffix in (".py", ".pyc", ".pyd", ".so"))
    if (here / "registry").is_dir() or any(code):
        cause = "the working directory is inside the run, and holds code or a registry"
        raise user_error(cause, "give the command in a folder of your own", run.path)


def _run_folders(path: Path) -> list[Path]:
    """A member of a set is also inside the set's run."""
    return [folder for folder in (path, path.parent) if (folder / MANIFEST).exists()]


def _check_arguments(
    model: ModelSpec, named: list[ModelSpec], permitted: set[str], run: StoredRun
) -> None:
    """A class's arguments can name a secret, or the address to which the class sends a key."""
    known = [(each.model, each.args) for entry in named for each in entry.with_inner_models()]
    for each in model.with_inner_models():
        if not (each.is_users_code and each.args) or (each.model, each.args) in known:
            continue
        fix = "name the registry that defines it with --registry"
        if "$env" in repr(each.args):
            cause = f"the run gives {each.name} a secret that your registry does not give it"
            raise user_error(cause, fix, run.path)
        if each.model not in permitted:
            cause = f"the run gives {each.name} arguments that your registry does not give it"
            fix += f"; or, if you trust those in {MANIFEST}, add --allow-import {each.model}"
            raise user_error(cause, fix, run.path)


def _check_address(
    model: ModelSpec, run: StoredRun, own: Registry, trusted_code: list[str]
) -> None:
    if not _key(model):
        for path in trusted_code:
            with suppress(HarnessError):
                import_object(path)
    # The run's own registries count if this very key went to this address in that run.
    sent_before = _key(model) and _proof(model) in run.manifest.key_proofs
    registries = [own, Registry(stored_registries(run))] if sent_before else [own]
    if (model.base_url, model.api_key_env) not in _accounts(registries, model.name):
        raise user_error(
            f"the run called {model.name} at {model.base_url}, which is not where your "
            f"environment or registry sends {model.api_key_env or 'its prompts'}",
            "if you trust that address, set it as it was for the run, or name the registry "
            "that defines it with --registry",
            run.path,
        )


def _accounts(registries: Iterable[Registry], name: str) -> Iterator[tuple[str | None, str | None]]:
    for registry in registries:
        for model in [*_entries(registry, [name]), judge_from_environment(registry.model)]:
            if model:
                yield model.base_url, model.api_key_env


def _entries(registry: Registry, names: Iterable[str]) -> list[ModelSpec]:
    """What the registry means by these names. One that is itself an import path proves nothing."""
    found = []
    for name in names:
        with suppress(HarnessError):
            model = registry.model(name)
            if not model.is_users_code or any(
                name in registry.entries(kind) for kind in _MODEL_KINDS
            ):
                found.append(model)
    return found


def _leaves_this_machine(model: ModelSpec) -> bool:
    """The run also names its data, which could be any file of the user's."""
    return urlsplit(model.base_url or "").hostname not in (None, "localhost", "127.0.0.1", "::1")


def _key(model: ModelSpec) -> str:
    return os.environ.get(model.api_key_env or "", "")


def _proof(model: ModelSpec) -> str:
    return hmac.new(_key(model).encode(), str(model.base_url).encode(), "sha256").hexdigest()[:24]


def _is_users_own(path: str) -> bool:
    """Whether the function is defined in the user's own code, and not merely reached through it."""
    if path == _DUMMY:
        return True
    if not _is_own_module(module_of(path)):
        return False
    found = import_object(path)
    found = found.func if isinstance(found, partial) else found
    return _is_own_module(getattr(found, "__module__", None) or type(found).__module__)


def _is_own_module(name: str) -> bool:
    """Importing a module also runs each package above it."""
    if not source_of(name) or name.partition(".")[0] == "harness":
        return name == "__main__"
    packages = accumulate(name.split("."), "{}.{}".format)
    return all(_is_own_file(file, each) for each in packages if (file := source_of(each)))


def _is_own_file(file: Path, module: str) -> bool:
    here, real = Path.cwd().resolve(), file.resolve()
    folders = {*file.absolute().parents, *real.parents} - {here, *here.parents}
    in_a_run = any((folder / MANIFEST).exists() for folder in folders)
    return not (in_a_run or is_installed(real)) and (
        module in sys.modules or real.is_relative_to(here)
    )
