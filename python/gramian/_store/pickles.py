"""A pickled model is its ordinary attributes, plus the record that a file would hold."""

from typing import Any

from .._data.record import RECORD_KEY, Record, add_header
from . import lda_migrations, migrations, version1_pickles

type State = dict[str, Any]

VERSION_KEY = "_format_version"  # in an LDA's state, which has no record while it is unfitted


def pack_state(model_name: str, attributes: State, fields: Record) -> State:
    return attributes | {RECORD_KEY: add_header(model_name, fields)}


def unpack_state(model_name: str, state: State) -> tuple[State, Record | None]:
    """The attributes, and the record in the current version if the model was fitted."""
    attributes = version1_pickles.add_new_parameters(model_name, state)
    record = attributes.pop(RECORD_KEY, None) or version1_pickles.pop_record(model_name, attributes)
    version = attributes.pop(VERSION_KEY, record["version"] if record else 2)
    if model_name == "LinearDiscriminantAnalysis" and version in {1, 2}:
        attributes = lda_migrations.upgrade_parameters(attributes)
        record = record and record | {"parameters": attributes}
    return attributes, record and migrations.upgrade_record(record)
