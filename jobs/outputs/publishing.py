"""Putting a staged table in place, so that wherever run.json exists, it describes a whole table.

The table, its changes, its stats and its run.json are staged first. Deleting the old run.json commits to
them. Every later step can be repeated, so whoever next holds the lock finishes a swap that was cut short.
That holds on an object store too, where a rename is a copy and a delete for each file.
"""

import uuid

from spanmill.jobs.outputs.names import ANSWERS, CHANGES, PRIVATE, RUN, RUN_COPY, STATS
from spanmill.jobs.outputs.record import RunRecord
from spanmill.jobs.runtime.store import Store


def swap_in(store: Store, staged: str, record: RunRecord) -> None:
    if record.batch is not None:
        for file in store.children(f"{staged}/{ANSWERS}"):
            if not file.hidden:
                store.replace(file.path, f"{store.root}/{ANSWERS}/{batch_name(record.batch)}-{file.name}")
    else:
        folders = [ANSWERS] if record.appended is None else [f"{ANSWERS}/{name}" for name in record.appended]
        if not all(_replace_folder(store, staged, folder, record.table_id or "") for folder in folders):
            return  # the staged files are gone, so this record describes nothing
        if not (record.changes and _replace_folder(store, staged, CHANGES, record.changes.write_id)):
            store.delete(f"{store.root}/{CHANGES}")
    for file in store.children(f"{staged}/{STATS}"):
        store.replace(file.path, f"{store.root}/{STATS}/{file.name}")
    store.overwrite(f"{store.root}/{ANSWERS}/_SUCCESS", b"")
    store.overwrite(f"{store.root}/{PRIVATE}/{RUN_COPY}", record.as_file())
    store.move(f"{staged}/{RUN}", f"{store.root}/{RUN}")


def finish_interrupted_swap(store: Store, staging: str) -> None:
    if store.exists(f"{store.root}/{RUN}"):
        return
    for staged in reversed(store.children(staging)):
        if staged.folder and store.exists(f"{staged.path}/{RUN}"):
            try:
                record = RunRecord.model_validate_json(store.read(f"{staged.path}/{RUN}"))
            except ValueError:  # half written, so the run had not committed to it
                continue
            swap_in(store, staged.path, record)
            return


def batch_name(batch: int) -> str:
    return f"batch-{batch:09d}"


def _replace_folder(store: Store, staged: str, folder: str, table_id: str) -> bool:
    """Whether the folder now holds the new files. Only their names have the table's id."""
    source, target = f"{staged}/{folder}", f"{store.root}/{folder}"
    waiting = [file for file in store.walk(source) if not file.folder]
    if any(table_id in file.name for file in store.walk(target)):  # so the old files have all gone
        for file in waiting:
            store.replace(file.path, target + file.path.removeprefix(source))
        return True
    if not waiting:
        return False
    if store.is_object_store or not store.exists(target):
        store.delete(target)
    else:  # in one step, so that a reader never sees half a table
        store.move(target, f"{store.root}/{PRIVATE}/previous/{uuid.uuid4().hex}")
    store.move(source, target)
    return True
