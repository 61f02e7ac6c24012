"""A starting process's models, checked against the schema and registered, including those that are defined late."""

from __future__ import annotations

import hashlib
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple

from ..database.borrow import borrow
from ..database.session import Session
from ..errors import ConnectionInUse, DatabaseError, LockError, Misfit, clean_up_after
from ..features.apps.footprint import Footprint, MappedTable
from ..features.apps.table import Apps
from ..features.rename.unfilled import RenamedColumns, may_be_filling
from ..reporter import Reporter, log
from ..settings import Settings
from .fit import located, require_fit
from .sources import Sources

if TYPE_CHECKING:
    from ..schema.catalog import Catalog

# A late model may be defined within the host's own transaction, which the lock's holder could be waiting for.
_LATE_LOCK_TIMEOUT = 1.0


class Models(NamedTuple):
    """What a front end knows of one database's models: the tables defined so far, and where more may come from."""

    tables: Callable[[], Iterable[MappedTable]]
    sources: Callable[[], Sources]


class Enrolment:
    """Until its models are known to be complete, the release is registered as using everything.

    That stand-in is shared by all processes that start from the same source, and the first of them to have every
    model replaces it with the exact footprint.
    """

    def __init__(
        self,
        settings: Settings,
        lend: Callable[[], AbstractContextManager[Any]],
        models: Models,
        *,
        checks: bool,
        registers: bool,
    ) -> None:
        self.settings, self.lend, self.models, self.checks = settings, lend, models, checks
        self.app = settings.app if registers else None
        self.sources = models.sources() if self.app else None
        self.release = settings.release
        # Whether models that are defined late, even in a request, could meet a rename that is not filled.
        self.filling = False
        self._renamed = RenamedColumns()
        self._tables_at_start: tuple[MappedTable, ...] = ()
        self._checked: Footprint | None = None
        # Kept from `start` until the first request, for models that are defined in between.
        self._catalog: Catalog | None = None
        # The same for every process that starts from the same source files and models.
        self._source_hash = ""
        # The (release, variant) pairs that are registered for this app.
        self._protected: set[tuple[str, str]] = set()
        self._registered_exactly = False
        self._made_stand_in = False
        self._models_changed = False
        # How many modules were loaded when some models were last found to be missing.
        self._module_count: int | None = None
        self._serving = False
        self._mutex = threading.RLock()

    def start(self, session: Session, *, more_to_come: bool = False) -> None:
        """Raises Misfit if the release must not start. `more_to_come` keeps the schema at hand for `defined`."""
        footprint = self.footprint()
        self._tables_at_start = footprint.tables
        if self.app and self.sources:
            origin = f"{self.sources.digest} {footprint.digest()} {self.settings.on_startup}"
            self._source_hash = hashlib.sha256(origin.encode()).hexdigest()[:12]
            self._protected = Apps(session).protected(self.app)
        catalog = None
        only = None if more_to_come else footprint.names
        if self.checks:
            catalog = session.catalog(only)
            require_fit(footprint.tables, catalog)
            self._checked = footprint
        # After the catalog, or a rename could begin between the two.
        self.filling = not self._is_registered_in_full(footprint) and may_be_filling(session)
        if self.checks or self.filling:
            catalog = catalog or session.catalog(only)
            self._renamed.require_filled(footprint.tables, catalog, lambda: nullcontext(session))
            self._catalog = catalog if more_to_come else None
        self._register(footprint, lambda: nullcontext(session))

    def defined(self, table: MappedTable | None = None) -> None:
        """Call it when a model is defined after `start`. What cannot be done at once is left to the next request."""
        self._models_changed = True
        if not self._mutex.acquire(blocking=False):
            return
        try:
            with self._withdrawing_on_misfit():
                if table and self._catalog:
                    if self.checks:
                        require_fit([table], self._catalog)
                    self._renamed.require_filled([table], self._catalog, self._session)
                elif self.filling:
                    self._require_filled([table] if table else self.footprint().tables)
                if self.sources and (self._registered_exactly or (not self._serving and self.sources.is_complete())):
                    self._register(self.footprint(), lambda: self._session(_LATE_LOCK_TIMEOUT))
        except (ConnectionInUse, DatabaseError, LockError) as error:
            log.warning("A model that was defined late is not registered until the next request: %s", error)
        finally:
            self._mutex.release()

    def before_request(self) -> None:
        """Raises if none may be served."""
        # A file that only looked as if it had models is finished by an import that defines none.
        if self._module_count not in (None, len(sys.modules)):
            self._models_changed = True
        if self._serving and not self._models_changed:
            return
        with self._mutex, self._withdrawing_on_misfit():
            if self._models_changed or not self._serving:
                self._models_changed = False
                self._catalog = None
                try:
                    self._catch_up()
                except BaseException:
                    self._models_changed = True
                    raise
            self._serving = True
            # Requests are served from here on, so the stand-in has to stay.
            self._made_stand_in = False

    def _catch_up(self) -> None:
        footprint = self.footprint()
        if self._checked and footprint.tables != self._checked.tables and not self._serving:
            with self._session() as session:
                require_fit(footprint.tables, session.catalog(footprint.names))
            self._checked = footprint
        if self.filling and footprint.tables != self._tables_at_start:
            self._require_filled(footprint.tables)
        self._register(footprint, self._session)
        files = sorted(self.sources.unfinished()) if self.sources else []
        self._module_count = len(sys.modules) if files else None
        if files and not self._serving:
            log.warning("%s counts as using every table until it imports the models in %s", self.app, ", ".join(files))

    def _require_filled(self, tables: Sequence[MappedTable]) -> None:
        with self._session() as session:
            catalog = session.catalog({table.name for table in tables})
            self._renamed.require_filled(tables, catalog, lambda: nullcontext(session))

    def footprint(self) -> Footprint:
        tables = self.models.tables()
        incomplete = self.sources is not None and not self.sources.is_complete()
        return Footprint.of(tables, everything=incomplete)

    @property
    def _stand_in(self) -> tuple[str, str]:
        return self.settings.release or f"unknown-{self._source_hash}", self._source_hash

    def _row(self, footprint: Footprint) -> tuple[str, str]:
        """The release and the variant that this footprint is registered under."""
        if footprint.everything:
            return self._stand_in
        return self.release or footprint.digest(), f"{self._source_hash}-{footprint.digest()}"

    def _is_registered_in_full(self, footprint: Footprint) -> bool:
        """Whether all models of this source are registered, which they could not be while a column was unfilled."""
        exact = any(variant.startswith(f"{self._source_hash}-") for _, variant in self._protected)
        return exact and self._is_protected(footprint)

    def _is_protected(self, footprint: Footprint) -> bool:
        if not footprint.everything:
            return self._row(footprint) in self._protected and self._stand_in not in self._protected
        named = self.settings.release
        return any(variant.startswith(self._source_hash) and named in (None, name) for name, variant in self._protected)

    def _register(self, footprint: Footprint, borrow: Callable[[], AbstractContextManager[Session]]) -> None:
        if self.app and not self._is_protected(footprint):
            with borrow() as session:
                self._write(session, self.app, footprint)
        if not footprint.everything:
            self.release, _ = self._row(footprint)
            self._registered_exactly = True

    def _write(self, session: Session, app: str, footprint: Footprint) -> None:
        from ..features.apps import registry

        row = self._row(footprint)
        with registry.changing(session) as apps:
            # Under the lock, a drop has either happened and shows here, or has yet to be judged.
            # A process that serves already is past refusing, and its other tables still need protecting.
            catalog = session.catalog(footprint.names)
            if not self._serving:
                require_fit(footprint.tables, catalog, inserts=self.checks)
                self._renamed.require_filled(footprint.tables, catalog, lambda: nullcontext(session))
            self._protected = apps.protected(app)
            if self._is_protected(footprint):
                return
            apps.remove(app, *self._stand_in)
            registry.add(apps, app, *row, located(footprint, catalog), self.settings.on_startup)
        self._protected = (self._protected - {self._stand_in}) | {row}
        self._made_stand_in = footprint.everything

    @contextmanager
    def _withdrawing_on_misfit(self) -> Iterator[None]:
        """A release that never started must not go on holding every drop."""
        try:
            yield
        except Misfit as error:
            if self._made_stand_in:
                clean_up_after(error, self._withdraw)
            raise

    def _withdraw(self) -> None:
        from ..features.apps import registry

        with self._session(_LATE_LOCK_TIMEOUT) as session, registry.changing(session) as apps:
            apps.remove(self.app or "", *self._stand_in)
        self._protected.discard(self._stand_in)
        self._made_stand_in = False

    @contextmanager
    def _session(self, lock_timeout: float | None = None) -> Iterator[Session]:
        settings = self.settings._replace(lock_timeout=lock_timeout) if lock_timeout else self.settings
        with self.lend() as connection, borrow(connection, settings, Reporter()) as session:
            yield session


def register_models(
    session: Session, settings: Settings, lend: Callable[[], AbstractContextManager[Any]], models: Models
) -> str | None:
    """Registers `settings.app` outside a start-up, and returns the release's name. None if models may be missing."""
    enrolment = Enrolment(settings, lend, models, checks=False, registers=True)
    if enrolment.footprint().everything:
        return None
    enrolment.start(session)
    return enrolment.release
