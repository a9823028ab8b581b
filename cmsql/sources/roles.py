"""What a call needs from its source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Roles:
    """The columns that a call reads, by what they hold. Text files are typed accordingly.

    `labels` lists the true column first.
    """

    keys: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.labels, *self.numbers, *self.dates, *self.keys)
