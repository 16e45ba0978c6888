"""Data sets as plain Python values, for comparing with what a test wrote."""

import pytest

from heedful import HeedfulError


def ratings_of(data):
    pairs = zip(data.ratings.entry_rows(), data.ratings.indices, strict=True)
    keys = [(data.users.id(user), data.items.id(item)) for user, item in pairs]
    return dict(zip(keys, data.ratings.values.tolist(), strict=True))


def times_of(data):
    return dict(zip(ratings_of(data), data.times.tolist(), strict=True))


def follows_of(data):
    pairs = zip(data.follows.entry_rows(), data.follows.indices, strict=True)
    return {(data.users.id(user), data.users.id(target)) for user, target in pairs}


def records_of(items, catalogue):
    return {text: catalogue.record(row) for row, text in enumerate(items.texts)}


def refusal(call, *arguments, **options):
    """The message of the error that the call must raise."""
    with pytest.raises(HeedfulError) as caught:
        call(*arguments, **options)
    return str(caught.value)
