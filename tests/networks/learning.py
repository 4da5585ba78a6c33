"""A few tiny scenes, and a bare loop that fits a network to them."""

import numpy as np
import torch

from inspection.geometry import Box
from networks.graphs import ScoredBoxes
from training.data.scenes import Mark, Scene
from training.objectives.choice import objective_for

SIZE_PX = 64
_DEFECTS = (
    ((0, Box(8, 10, 24, 24)), (1, Box(34, 38, 60, 54))),
    ((1, Box(6, 30, 22, 58)),),
    ((0, Box(36, 8, 56, 28)),),
    (),
)


def scenes():
    """Bright (class 0) and dark (class 1) patches on noise. The last scene is good."""
    rng, made = np.random.default_rng(0), []
    for defects in _DEFECTS:
        pixels = rng.integers(100, 130, (SIZE_PX, SIZE_PX, 1), np.uint8)
        for kind, box in defects:
            pixels[box.top : box.bottom, box.left : box.right] = (230, 10)[kind]
        made.append(Scene(pixels, tuple(Mark.of_box(kind, box) for kind, box in defects)))
    return made


def tiles():
    return torch.from_numpy(np.stack([scene.pixels for scene in scenes()]))


def losses(network, objective=None, shown=None):
    objective, shown = objective or objective_for(network), shown or scenes()
    pixels = torch.from_numpy(np.stack([scene.pixels for scene in shown])).permute(0, 3, 1, 2)
    targets = {name: torch.from_numpy(array) for name, array in objective.targets(shown).items()}
    return objective.loss(network(pixels), targets)


def overfit(network, steps, rate):
    """Gives its predictions for the scenes, in evaluation mode."""
    threads = torch.get_num_threads()
    # Layers this small gain nothing from more threads, and crawl if those are busy.
    torch.set_num_threads(1)
    optimiser = torch.optim.AdamW(network.parameters(), rate, betas=(0.8, 0.95), fused=True)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * min((step + 1) / 4, 1, 2 * (1 - step / steps))
        losses(network).sum().backward()
        optimiser.step()
        optimiser.zero_grad()
    torch.optim.swa_utils.update_bn([tiles().permute(0, 3, 1, 2)], network)
    torch.set_num_threads(threads)
    with torch.no_grad():
        return ScoredBoxes(network.eval(), SIZE_PX)(tiles()).numpy()


def assert_learned(predictions):
    """Each defect has a box of its class, which outscores every box that touches no defect."""
    found, false = [], []
    for scene, rows in zip(scenes(), predictions, strict=True):
        boxes = [(Box(*map(round, row[:4])), row[4], row[5]) for row in rows.tolist()]
        for mark in scene.marks:
            fitting = (s for b, s, k in boxes if k == mark.kind and b.iou(mark.box_xyxy) >= 0.5)
            found.append(max(fitting, default=0))
        false += [s for b, s, _ in boxes if not any(mark.touches(b) for mark in scene.marks)]
    assert min(found) > max(0.1, 1.5 * max(false))
