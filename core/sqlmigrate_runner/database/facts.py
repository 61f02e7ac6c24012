"""Small things that the runner remembers about a database, such as its owner, as JSON under a name."""

from __future__ import annotations

import json
from typing import Any

from .own_table import OwnTable


class StoredValues(OwnTable):
    suffix, columns = "_facts", "name {key} NOT NULL PRIMARY KEY, content {text} NOT NULL"

    def get(self, name: str) -> Any:
        """None where nothing is stored."""
        if not self.exists():
            return None
        return json.loads(self.session.value(f"SELECT content FROM {self.table} WHERE name = ?", [name]) or "null")

    def set(self, name: str, value: object) -> None:
        """Within a transaction under the lock, after `create`. None removes the fact."""
        self.session.send(f"DELETE FROM {self.table} WHERE name = ?", [name])
        if value is not None:
            self.session.send(f"INSERT INTO {self.table} (name, content) VALUES (?, ?)", [name, json.dumps(value)])
