"""Statements that every reaction makes, at a fraction of the ORM's usual cost.

Django takes ten times as long to build a statement as the database takes to run it. So a query on
that path is written as a queryset and compiled once, and plain writes skip the compiler. All
other code uses the ORM as it is. Like `bulk_create`, these writes send no signals.

This reads the attributes of Django's compiler, and pyproject.toml allows one minor version.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Expression, Field, Model, QuerySet, Value
from django.db.models.query import get_related_populators

P = ParamSpec("P")
Row = TypeVar("Row")
M = TypeVar("M", bound=Model)

# SQLite takes at most 32,766 parameters.
ROWS_AT_ONCE = 200
_STORED_AS_IT_IS = {
    models.CharField: str,
    models.TextField: str,
    models.BooleanField: bool,
    models.PositiveIntegerField: int,
    models.PositiveSmallIntegerField: int,
}


def query(build: Callable[P, QuerySet[Any, Row]]) -> Callable[P, list[Row]]:
    """Decorates a function that returns instances, or a `values_list` that is not flat.

    It is called only once, with stand-ins for its arguments. So it may do nothing with them but
    compare fields to them, and they are passed by position and are never None.
    """

    @cache
    def compiled(count: int) -> _Select:
        stand_ins: Any = map(_Argument, range(count))
        return _Select(build(*stand_ins))  # type: ignore[call-arg]

    @wraps(build)
    def run(*arguments: P.args, **none: P.kwargs) -> list[Row]:
        return compiled(len(arguments)).run(arguments)

    return run


def insert(*instances: M) -> M:
    """Store new instances of one model, and return the first. Many need a transaction."""
    connection, meta = connections[DEFAULT_DB_ALIAS], instances[0]._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    table, columns = f'"{meta.db_table}"', ", ".join(f'"{field.column}"' for field in fields)
    row = f"({', '.join(['%s'] * len(fields))})"
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        for start in range(0, len(instances), ROWS_AT_ONCE):
            some = instances[start : start + ROWS_AT_ONCE]
            cursor.execute(
                f"INSERT INTO {table} ({columns}) VALUES {', '.join([row] * len(some))} "
                f'RETURNING "{meta.pk.column}"',
                [
                    _stored(field, field.pre_save(instance, add=True), connection)
                    for instance in some
                    for field in fields
                ],
            )
            for instance, (pk,) in zip(some, cursor.fetchall(), strict=True):
                instance.pk = instance.pk or pk
                instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS
    return instances[0]


def update(
    model: type[Model],
    where: Mapping[str, Any],
    changes: Mapping[str, Any] | None = None,
    *,
    add: Mapping[str, float] | None = None,
) -> int:
    """Set and raise fields of the rows whose fields equal `where`. Returns how many there were."""
    connection, values = connections[DEFAULT_DB_ALIAS], []

    def terms(form: str, fields: Mapping[str, Any] | None) -> list[str]:
        named = [(_field(model, name), value) for name, value in (fields or {}).items()]
        for field, value in named:
            plain = value.pk if isinstance(value, Model) else value
            values.append(_stored(field, plain, connection))
        return [form.format(f'"{field.column}"') for field, _ in named]

    assignments = ", ".join(terms("{} = %s", changes) + terms("{0} = {0} + %s", add))
    conditions = " AND ".join(terms("{} = %s", where))
    with transaction.mark_for_rollback_on_error(), connection.cursor() as cursor:
        cursor.execute(
            f'UPDATE "{model._meta.db_table}" SET {assignments} WHERE {conditions}', values
        )
        return int(cursor.rowcount)


def _stored(field: Any, value: Any, connection: BaseDatabaseWrapper) -> Any:
    if value is None or _STORED_AS_IT_IS.get(type(field)) is type(value):
        return value
    return field.get_db_prep_save(value, connection)


def _field(model: type[Model], name: str) -> Any:
    return model._meta.pk if name == "pk" else model._meta.get_field(name)


class _Argument(Expression):
    """Stays among the statement's parameters, where each call puts its own value."""

    output_field: Any = Field()

    def __init__(self, position: int) -> None:
        super().__init__()
        self.position = position

    def as_sql(self, compiler: Any, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        return "%s", [self]


class _Select:
    def __init__(self, queryset: QuerySet[Any, Any]) -> None:
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._parameters = compiler.as_sql()
        self._compiler = compiler
        self._converters = compiler.get_converters([column for column, *_ in compiler.select])
        self._gives_instances = queryset.query.selected is None
        if self._gives_instances:
            self._own = compiler.klass_info["select_fields"]
            self._names = [compiler.select[index][0].target.attname for index in self._own]
            self._related = get_related_populators(  # type: ignore[call-arg]
                compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS
            )

    def run(self, arguments: Sequence[Any]) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        values = [
            Value(each).output_field.get_db_prep_value(each, connection) for each in arguments
        ]
        parameters = [
            values[each.position] if isinstance(each, _Argument) else each
            for each in self._parameters
        ]
        with connection.cursor() as cursor:
            cursor.execute(self._sql, parameters)
            rows = self._compiler.apply_converters(cursor.fetchall(), self._converters)
        return [*map(self._instance if self._gives_instances else tuple, rows)]

    def _instance(self, row: Sequence[Any]) -> Model:
        values = [row[index] for index in self._own]
        instance: Model = self._compiler.query.model.from_db(DEFAULT_DB_ALIAS, self._names, values)
        for related in self._related:
            related.populate(row, instance)
        for name, index in self._compiler.annotation_col_map.items():
            setattr(instance, name, row[index])
        return instance
