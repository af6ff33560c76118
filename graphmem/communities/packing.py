"""Place circles in a circle. Points are complex numbers: x + yj."""

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]
Lengths = NDArray[np.float64]

DIRECTIONS = 48
GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
PULL = 0.25  # how much nearness to a like circle counts, beside nearness to the middle

_RAYS = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)


def pack(radii: Lengths, likest: list[int]) -> tuple[Points, Lengths]:
    """Centres and scaled radii, within the unit circle and without overlap. Give large ones first.

    Each circle in turn falls towards the middle from many directions, until it touches one that
    lies there. It stays where it came nearest to the middle and to the earlier circle `likest[i]`.
    """
    centres, floor = np.zeros(len(radii), complex), 0.0
    for i in range(1, len(radii)):
        # None falls below `floor`, so only the outer shell can be in the way.
        shell = np.flatnonzero(np.abs(centres[:i]) + radii[:i] + radii[i] > floor)
        rays = _RAYS * np.exp(1j * GOLDEN_ANGLE * i)
        seen = centres[shell] / rays[:, None]  # by ray and circle: how far along it, and beside it
        reach = (radii[shell] + radii[i]) ** 2 - seen.imag**2
        heights = ((seen.real + np.sqrt(np.abs(reach))) * (reach > 0)).max(axis=1, initial=floor)
        spots = rays * heights
        centres[i] = spots[np.argmin(heights + PULL * np.abs(spots - centres[likest[i]]))]
        floor = max(floor, heights.min() - 4 * radii[i])
    centres -= _middle(centres, radii)
    extent = (np.abs(centres) + radii).max()
    return centres / extent, radii / extent


def sunflower(areas: Lengths) -> tuple[Points, Lengths]:
    """A quick spiral for small circles, each with room around it. Give large ones first."""
    shares = areas / areas.sum()
    distances = np.sqrt(np.cumsum(shares) - shares / 2) * (np.arange(len(areas)) > 0)
    radii = 0.42 * np.sqrt(shares)
    extent = max((distances + radii).max(), 1)
    return distances * np.exp(1j * GOLDEN_ANGLE * np.arange(len(areas))) / extent, radii / extent


def _middle(centres: Points, radii: Lengths) -> complex:
    """Nearly that of the smallest circle around them all: ever shorter steps to the farthest."""
    middle = 0j
    for step in range(2, 16):
        away = centres - middle
        far = np.argmax(np.abs(away) + radii)
        middle += away[far] * (1 + radii[far] / max(abs(away[far]), 1e-9)) / (2 * step)
    return middle
