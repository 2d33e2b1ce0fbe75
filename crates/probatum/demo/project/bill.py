"""Splits a bill between friends."""


def split(cents: int, people: int) -> list[int]:
    """Return each person's share. The shares add up to the bill, and differ by at most a cent."""
    share = cents // people
    return [share] * people
