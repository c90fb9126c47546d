import numpy as np


def swing(prices):
    return np.sign(prices.diff(3))
