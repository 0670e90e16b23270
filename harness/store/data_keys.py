"""The keys of all of a run's data, kept where the run has a record of only a part of it.

They tell a baseline's sample that was removed from the data from one that was left unrun.
"""

from contextlib import suppress
from zipfile import BadZipFile

import numpy as np

from harness.store.keys import FieldKeys
from harness.store.log import replacing
from harness.store.manifest import DATA_KEYS
from harness.store.run import StoredRun


def covers_its_data(run: StoredRun) -> bool:
    return not (run.takes_part_of_data or run.table.unrun.samples)


def store_data_keys(run: StoredRun, keys: FieldKeys) -> None:
    columns = {f"key/{name}": keys.of_field(name) for name in keys.fields.names}
    with suppress(OSError), replacing(run.path / DATA_KEYS) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, id=keys.id, row=keys.row, **columns)


def data_keys(run: StoredRun, own: FieldKeys) -> FieldKeys | None:
    """`own` are those of its records. None if the rest of its data is unknown."""
    if covers_its_data(run):
        return own
    with (
        suppress(OSError, ValueError, KeyError, BadZipFile),
        np.load(run.path / DATA_KEYS) as stored,
    ):
        columns = {name: stored[f"key/{name}"] for name in own.fields.names}
        return FieldKeys(own.fields, stored["id"], stored["row"], columns.__getitem__)
    return None
