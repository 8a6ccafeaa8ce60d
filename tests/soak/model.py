"""What a collection should hold, as one history for each of its writers."""

import itertools
from dataclasses import dataclass

import numpy as np

DIM, GROUPS, IDS_EACH, WRITERS = 24, 10, 6_000, 2
ABSENT = -1
# Small integers are exact in every floating type, and so are their squared distances.
VECTORS = np.random.default_rng(0).integers(-20, 21, (50_000, DIM)).astype(np.float32)


@dataclass
class State:
    """One writer's records after one write. It leads to the next, so unread ones are freed."""

    picks: np.ndarray
    """For each id, its row of VECTORS, or ABSENT."""
    groups: np.ndarray
    next: "State | None" = None

    def copy(self):
        return State(self.picks.copy(), self.groups.copy())

    def and_later(self):
        state = self
        while state is not None:
            yield state
            state = state.next


class Model:
    def __init__(self):
        empty = State(np.full(IDS_EACH, ABSENT), np.zeros(IDS_EACH, int))
        self.acknowledged = [empty.copy() for _ in range(WRITERS)]

    def write(self, writer, state, call):
        """Readers may see the new state from before `call` starts, and must once it returns."""
        self.acknowledged[writer].next = state
        result = call()
        self.acknowledged[writer] = state
        return result

    def read(self, call):
        """The result of `call`, and the picks and groups of each moment that it may have seen."""
        before = list(self.acknowledged)
        result = call()
        moments = itertools.product(*(state.and_later() for state in before))
        return result, (joined(states) for states in moments)


def joined(states):
    return (
        np.concatenate([state.picks for state in states]),
        np.concatenate([state.groups for state in states]),
    )


def metadata_of(number, pick, group):
    return {"writer": int(number) // IDS_EACH, "pick": int(pick), "group": int(group)}
