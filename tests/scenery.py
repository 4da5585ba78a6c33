"""Plates for tests: a clean surface, and defects drawn on it with OpenCV."""

import cv2
import numpy as np

from camera.simulator import surface

LOOK = surface.Look((14, 12), 1.0, 0.5, 0.0, 0.03, 0.0, 1.3, 50, 0.05, 80, 2.5, 0.0)
BRIGHT = 210


def plate(width, height, seed=0):
    rng = np.random.default_rng(seed)
    wh = (width, height)
    light = surface.draw_dots(LOOK, surface.dot_centres(LOOK, wh, rng), wh, rng)
    return surface.to_pixels(light + surface.sensor_noise(light.shape, rng) * LOOK.noise_sigma)


def dot(pixels, x, y, across=7):
    """A round dot whose box is centred on the pixel (x, y). `across` is odd."""
    rows, columns = np.ogrid[-(across // 2) : across // 2 + 1, -(across // 2) : across // 2 + 1]
    view = pixels[y - across // 2 : y + across // 2 + 1, x - across // 2 : x + across // 2 + 1]
    view[np.hypot(rows, columns) <= across / 2] = BRIGHT
    return pixels


def scratch(pixels, start, end, thickness=2):
    return cv2.line(pixels, start, end, BRIGHT, thickness)
