"""A query's result in the shapes that the store's functions return."""

from typing import Any

from judgekit.store.database import Database


def value(db: Database, sql: str, *parameters: object) -> Any:
    """The first cell of the first row, or None."""
    return (db.execute(sql, parameters).fetchone() or [None])[0]


def column(db: Database, sql: str, *parameters: object) -> list[Any]:
    return [cell for (cell,) in db.execute(sql, parameters)]


def records(db: Database, sql: str, *parameters: object) -> list[dict[str, Any]]:
    cursor = db.execute(sql, parameters)
    names = [name for name, *_ in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]
