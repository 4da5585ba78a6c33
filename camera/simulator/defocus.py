"""A lens that drifts out of focus."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from camera.simulator import surface
from camera.simulator.plates import SimulatedFrame
from inspection.records import Record


class Defocus(Record):
    after_plates: int = Field(0, ge=0)
    px_per_plate: float = Field(0, ge=0)
    """By how much the sigma of a Gaussian blur grows from then on."""
    most_px: float = Field(4, gt=0, le=16)

    def sigma_px(self, number: int) -> float:
        """For a plate's number, from 1."""
        return min(max(number - self.after_plates, 0) * self.px_per_plate, self.most_px)


def blur_kernel(sigma_px: float) -> surface.Floats:
    """A Gaussian for one axis. Sampled narrowly it has too little variance, so three taps serve."""
    side = sigma_px**2 / 2
    if side <= 0.2:
        return np.array((side, 1 - 2 * side, side), np.float32)
    kernel = cv2.getGaussianKernel(2 * math.ceil(4 * sigma_px) + 1, sigma_px)
    return np.asarray(kernel.ravel(), np.float32)


def render_defocused(
    frame: SimulatedFrame, sigma_px: float, top: int, out: NDArray[np.uint8]
) -> None:
    """As `frame.render`. A lens blurs the plate and its defects, but not the sensor's noise."""
    if not sigma_px:
        frame.render(top, out)
        return
    kernel = blur_kernel(sigma_px)
    reach = len(kernel) // 2
    first, last = max(top - reach, 0), min(top + len(out) + reach, frame.height)
    sharp = np.empty((last - first, frame.width), np.uint8)
    frame.render(first, sharp)
    light = cv2.sepFilter2D(sharp, cv2.CV_32F, kernel, kernel)[top - first :][: len(out)]
    smoothed_away = frame.look.noise_sigma * math.sqrt(max(1 - np.square(kernel).sum() ** 2, 0))
    noise = surface.sensor_noise(light.shape, np.random.default_rng((top, int(sharp[0].sum()))))
    out[:] = surface.to_pixels(np.asarray(light + noise * smoothed_away, np.float32))
