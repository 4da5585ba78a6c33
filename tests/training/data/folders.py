"""Writes small data sets."""

import json
import zlib

import numpy as np
from PIL import Image


def texture(seed, size=(100, 60)):
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return rng.integers(20, 120, size[::-1], np.uint8)


def mask(*boxes, size=(100, 60), level=255):
    pixels = np.zeros(size[::-1], np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = level
    return pixels


def write(folder, files):
    """None stands for an image that is like no other."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = texture(name) if content is None else content
        content = json.dumps(content, indent=1) if isinstance(content, dict) else content
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def voc(*objects, head=""):
    lines = [
        f"<object><name>{name}</name>{''.join(more)}<bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, x0, y0, x1, y1, *more in objects
    ]
    return "\n".join((f"<annotation>{head}", *lines, "</annotation>"))


def found(catalog):
    return {
        sample.name: [(catalog.classes[mark.kind], *mark.box_xyxy) for mark in sample.marks]
        for sample in catalog.evaluation
    }


def told(catalog):
    return "\n".join(f"{problem.severity} {problem}" for problem in catalog.problems)
