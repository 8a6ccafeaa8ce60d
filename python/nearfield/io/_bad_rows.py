"""What becomes of a row that cannot be a record."""

from nearfield._errors import InvalidArgument
from nearfield.io._source import Batch
from nearfield.io._table import log

_MOST_REPORTED = 20


class BadRowError(InvalidArgument):
    pass


class BadRows:
    """Refuses a bad row or, if they are to be skipped, counts it and logs the first few."""

    def __init__(self, *, skip: bool) -> None:
        self.skip, self.count = skip, 0

    def check(self, batch: Batch) -> None:
        if batch.faults and not self.skip:
            raise BadRowError(batch.describe(*min(batch.faults.items())))

    def without(self, batch: Batch) -> Batch:
        self.check(batch)
        for index, cause in sorted(batch.faults.items()):
            if self.count < _MOST_REPORTED:
                log.warning("%s", batch.describe(index, cause))
            elif self.count == _MOST_REPORTED:
                log.warning("more bad rows are only counted")
            self.count += 1
        good = [index for index in range(len(batch)) if index not in batch.faults]
        return batch.take(good) if batch.faults else batch
