"""Times one open slicing stack on one frame's ROI. Runs in the peers' own environment.

    peer.py SLICER NETWORK IMAGE

The network has random weights and two classes, so it finds nothing and pays for no merging. The
image is in memory, and start-up and a warm-up tile are not timed.
"""

import json
import sys
import time

import numpy as np
import tifffile
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

TILE_PX, OVERLAP_PX = 640, 10
ROI = np.s_[3468 : 3468 + 18064, 1418 : 1418 + 13548]


def exported(network: str) -> str:
    model = YOLO(f"{network}.yaml")
    settings = model.model.args
    model.model = DetectionModel(f"{network}.yaml", nc=2, verbose=False)
    model.model.args, model.model.task = settings, "detect"
    return model.export(format="openvino", imgsz=TILE_PX)


def with_supervision(weights: str):
    import supervision

    model = YOLO(weights, task="detect")

    def detect(tile):
        return supervision.Detections.from_ultralytics(model(tile, verbose=False)[0])

    return supervision.InferenceSlicer(detect, slice_wh=TILE_PX, overlap_wh=OVERLAP_PX)


def with_sahi(weights: str):
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained("ultralytics", model_path=weights, device="cpu")
    overlap = (OVERLAP_PX + 0.5) / TILE_PX
    return lambda image: get_sliced_prediction(
        image, model, TILE_PX, TILE_PX, overlap, overlap, perform_standard_pred=False, verbose=0
    )


def main(slicer: str, network: str, path: str) -> None:
    inspect = {"supervision": with_supervision, "SAHI": with_sahi}[slicer](exported(network))
    image = np.repeat(tifffile.memmap(path, mode="r")[ROI][..., None], 3, axis=2)
    inspect(image[:TILE_PX, :TILE_PX])
    started_s = time.perf_counter()
    inspect(image)
    print("\n" + json.dumps({"seconds": time.perf_counter() - started_s}))


if __name__ == "__main__":
    main(*sys.argv[1:])
