import io

import pytest

from leaderlab import read_prices
from leaderlab.core.errors import InputError


@pytest.fixture
def read():
    """Read prices from text or bytes."""

    def read(content, **options):
        return read_prices(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)

    return read


@pytest.fixture
def pairs(read):
    """The prices as (time, price), with no time of day at midnight."""

    def pairs(content, **options):
        prices = read(content, **options)
        return [(str(time).removesuffix(" 00:00:00"), price) for time, price in prices.items()]

    return pairs


@pytest.fixture
def refusal(read):
    """The message with which the content is refused."""

    def refusal(content, **options):
        with pytest.raises(InputError) as caught:
            read(content, **options)
        assert str(caught.value).isprintable()
        return str(caught.value)

    return refusal
