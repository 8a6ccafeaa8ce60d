"""An open collection, together with what Milvus's clients have declared for it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from google.protobuf.json_format import ParseError

import nearfield as nf
from nearfield.milvus._field import Field
from nearfield.milvus._schema import Schema, Spec, from_json, inferred_schema, metric_of
from nearfield.milvus._status import Refusal

PROPERTY = "milvus"
"""The collection's property that holds the Declaration."""


@dataclass(frozen=True)
class Declaration:
    """Its members are stored as JSON."""

    schema: dict[str, Any]
    """The CollectionSchema. It is empty for a collection that no Milvus client made."""
    created: int = 0
    """A timestamp, which is also the collection's id."""
    consistency_level: int = 0
    properties: dict[str, str] = field(default_factory=dict)
    indexes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By their names, each with its "field" and its "options"."""


Settings = tuple[Declaration, Schema, Mapping[str, Spec]]


@dataclass(frozen=True)
class View:
    name: str
    collection: nf.Collection
    declaration: Declaration
    schema: Schema
    specs: Mapping[str, Spec]
    """The collection's own fields."""

    def spec_of(self, vector_field: Field) -> Spec:
        stored_name = self.schema.stored_names[vector_field.name]
        if stored_name not in self.specs:
            raise Refusal(f"another program has dropped {vector_field}; create its index again")
        return self.specs[stored_name]

    def unindexed(self) -> list[str]:
        """The vector fields that have no index."""
        indexed = {index["field"] for index in self.declaration.indexes.values()}
        return [name for name in self.schema.stored_names if name not in indexed]

    def declare(self, **changes: Any) -> None:
        """Stores new values for some members of the declaration."""
        self.require_declared()
        self.collection.set_property(PROPERTY, asdict(self.declaration) | changes)

    def require_declared(self) -> None:
        if not self.declaration.schema:
            raise Refusal(f"no Milvus client made {self.name}, so none can change its settings")


def read_settings(name: str, collection: nf.Collection) -> Settings:
    specs, stored = collection.info().fields, collection.properties().get(PROPERTY)
    if stored is not None:
        try:
            declaration = Declaration(**stored)
            return declaration, from_json(declaration.schema), specs
        except (TypeError, ParseError, nf.InvalidArgument) as error:
            message = f"the property {PROPERTY!r} of {name} has no valid schema: {error}"
            raise nf.StorageError(message) from None
    schema, indexes = inferred_schema(specs), {}
    for field_name, stored_name in schema.stored_names.items():
        spec = specs[stored_name]
        is_flat = isinstance(spec, nf.Dense) and spec.index == "flat"
        options = {"index_type": "FLAT" if is_flat else "AUTOINDEX", "metric_type": metric_of(spec)}
        indexes[field_name] = {"field": field_name, "options": options}
    return Declaration({}, indexes=indexes), schema, specs
