import base64
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from inspection.records import InputError
from tests.training.data.folders import found, mask, texture, told, voc, write
from training.data.catalog import read_catalog
from training.data.forms import masks

BOX = (10, 20, 30, 40)
SCRATCH = voc(("划痕", 11, 21, 30, 40))
LINE = "0 0.2 0.5 0.2 0.33333"
SHARED = Path(__file__).parents[4] / "shared" / "data"


def coco(name="a.png", **annotation):
    return {
        "images": [{"id": 7, "file_name": name, "width": 100, "height": 60}],
        "annotations": [{"image_id": 7, "category_id": 5, **annotation}],
        "categories": [
            {"id": 0, "name": "all"},
            {"id": 5, "name": "划痕", "supercategory": "all"},
        ],
    }


def labelme(kind, points, **more):
    shape = {"label": "划痕", "shape_type": kind, "points": points, **more}
    return {"shapes": [shape], "imagePath": "..\\图片\\a.png"}


def cvat(tag, attributes):
    shape = f'<{tag} label="划痕" {attributes}/>'
    return f'<annotations><image name="a.png" width="100" height="60">{shape}</image></annotations>'


def encoded(pixels):
    return base64.b64encode(imagecodecs.png_encode(pixels)).decode()


def packed(pixels):
    counts = coco_mask.encode(np.asfortranarray(pixels))["counts"].decode()
    return {"size": [60, 100], "counts": counts}


FORMS = {
    "voc": {"Annotations/A.XML": SCRATCH},
    "voc from another machine": {
        "b.xml": voc(
            ("划痕", 11, 21, 30, 40),
            head="<filename>a</filename><path>D:\\项目\\a.bmp</path>"
            "<size><width>100</width><height>60</height><depth>3</depth></size>",
        )
    },
    "yolo box": {"labels/a.txt": LINE, "data.yaml": "names:\n  0: 划痕\n"},
    "yolo polygon": {"a.txt": "0 .101 .335 .299 .335 .299 .665 .101 .665", "classes.txt": "划痕"},
    "coco box": {"x.json": coco(bbox=[10, 20, 20, 20], segmentation=[])},
    "coco polygon": {"x.json": coco(segmentation=[[10, 20, 30, 20, 30, 40, 10, 40]])},
    "coco runs": {
        "x.json": coco(segmentation={"size": [60, 100], "counts": [620, *[20, 40] * 19, 20, 4220]})
    },
    "coco packed runs": {"x.json": coco(segmentation=packed(mask(BOX, level=1)))},
    "labelme rectangle": {"a.json": labelme("rectangle", [[30, 40], [10, 20]])},
    "labelme polygon": {"b.json": labelme("polygon", [[10, 20], [30, 20], [30, 40], [10, 40]])},
    "labelme circle": {"a.json": labelme("circle", [[20, 30], [20, 40]])},
    "labelme mask": {"a.json": labelme("mask", [[0, 0], [99, 59]], mask=encoded(mask(BOX)))},
    "cvat box": {"x.xml": cvat("box", 'xtl="10" ytl="20" xbr="30" ybr="40"')},
    "cvat ellipse": {"x.xml": cvat("ellipse", 'cx="20" cy="30" rx="10" ry="10"')},
    "cvat mask": {"x.xml": cvat("mask", 'rle="0, 400" left="10" top="20" width="20" height="20"')},
    "masks": {"masks/划痕/a_mask.png": mask(BOX)},
}


def read(folder, files):
    return read_catalog(write(folder, files), use="check")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_defect(tmp_path, form):
    catalog = read(tmp_path, {"Images/a.PNG": None} | FORMS[form])
    assert found(catalog) == {"Images/a.PNG": [("划痕", *BOX)]}
    assert (catalog.classes, catalog.problems) == (("划痕",), ())


@pytest.mark.parametrize("form", ["voc", "yolo box", "yolo polygon", "coco box", "cvat box"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_label_files_may_be_as_windows_leaves_them(tmp_path, form, encoding):
    write(tmp_path, FORMS[form])
    for path in (tmp_path / name for name in FORMS[form]):
        text = f"\n{path.read_text('utf-8')}\n\n".replace("\n", " \r\n")
        path.write_bytes(text.encode(encoding))
    assert found(read(tmp_path, {"a.png": None})) == {"a.png": [("划痕", *BOX)]}


def test_run_lengths_give_the_pixels_that_pycocotools_packed(tmp_path):
    pixels = (texture(0) > 90).view(np.uint8)
    write(tmp_path, {"a.png": None, "x.json": coco(segmentation=packed(pixels), iscrowd=1)})
    scene = read_catalog(tmp_path).evaluation[0].scene(1)
    assert np.array_equal(scene.labelled(), pixels)
    assert not scene.marks[0].rated


def test_repeated_empty_and_difficult_boxes(tmp_path):
    twice = voc(("a", 1, 1, 5, 5, "<difficult>1</difficult>"), ("a", 1, 1, 5, 5))
    files = {"a.xml": twice, "b.txt": f"{LINE}\n0 .5 .5 0 0", "c.txt": "0 .5 .5 0 .1", "d.txt": ""}
    images = dict.fromkeys(("a.png", "b.png", "c.png", "d.png"))
    catalog = read(tmp_path, files | images | {"data.yaml": "names: [no, rare]"})
    assert found(catalog) == {"a.png": [("a", 0, 0, 5, 5)], "b.png": [("no", *BOX)], "d.png": []}
    assert (catalog.difficult, catalog.left_out, catalog.classes) == (1, 1, ("no", "rare", "a"))
    assert "a.xml:3: this a repeats another" in told(catalog)
    assert "b.txt:2: this no has no size" in told(catalog)


BOMB = '<!DOCTYPE a [\n<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><annotation>&b;</annotation>'


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"a.txt": f"{LINE}\n1 .5 .5 .1 .1", "classes.txt": "x"}, "a.txt:2: class 1 is not in"),
        ({"a.txt": "0 50 30 10 10"}, "a.txt:1: 50 is not a share"),
        ({"a.txt": "0 0,5 0,5 0,1 0,1"}, "a.txt:1: expected a number such as 12 or 0.5, not '0,5'"),
        ({"a.txt": "0 nan .5 .1 .1"}, "a.txt:1: expected a number"),
        ({"a.xml": SCRATCH[:-4]}, "a.xml:3: it is not valid XML"),
        ({"a.xml": SCRATCH.encode("gbk")}, "a.xml: line 2 is not UTF-8"),
        ({"a.xml": voc(head="<size><width>60</width><height>100</height></size>")}, "was turned"),
        ({"x.json": coco(category_id=9)}, "the id 9"),
        ({"a.xml": BOMB}, "a.xml:2: it declares XML entities"),
        ({"a.xml": "<a>" * 10**5}, "a.xml:1: it is nested more than 32"),
        ({"x.json": "[" * 10**5}, "x.json: it is nested more than 32"),
        ({"x.json": coco(bbox=[1, 2, 3])}, "x.json:12: expected 4 numbers"),
        ({"x.json": coco("lost.png", bbox=BOX)}, "x.json:5: its image lost.png is missing"),
        ({"x.json": coco(segmentation={"size": [60, 100], "counts": [1, 2]})}, "do not fill"),
        ({"masks/a_mask.png": mask(size=(30, 9))}, "a_mask.png: it is 30 x 9 px"),
        ({"masks/lost_mask.png": mask(BOX)}, "lost_mask.png: it is the mask of no image"),
        ({"masks/a_mask.gif": mask(BOX)}, "a_mask.gif: the file is not a TIFF"),
        ({"masks/a_mask.png": ~mask(BOX)}, "light on black"),
        ({"a.png": b"text"}, "a.png: the file is not a TIFF"),
    ],
)
def test_an_image_whose_labels_are_wrong_is_not_taken_as_good(tmp_path, files, problem):
    catalog = read(tmp_path, {"a.png": None} | files)
    assert problem in told(catalog)
    assert (found(catalog), catalog.left_out) == ({}, 1)
    with pytest.raises(InputError, match="only 0 of the 1 images"):
        read_catalog(tmp_path)


@pytest.mark.parametrize(
    ("text", "problem"),
    [("a: &a [x]\nnames: [*a, *a]", ":2: it has an alias"), ("[" * 9999, ":1: it has an alias or")],
)
def test_yaml_that_could_explode_is_refused(tmp_path, text, problem):
    assert f"error data.yaml{problem}" in told(read(tmp_path, {"a.png": None, "data.yaml": text}))


@pytest.mark.parametrize(
    ("files", "name", "good"),
    [
        ({}, "b.png", True),
        ({}, "NG/b.png", False),
        ({}, "not ok/b.png", False),
        ({"ok/a.png": None}, "scratched/b.png", False),
        ({"labels.csv": "b.png,1,2,3,4"}, "b.png", False),
        ({"a.png": None, "a.xml": SCRATCH}, "b.png", True),
        ({"a.png": None, "a.xml": SCRATCH}, "later/b.png", False),
        ({"a.png": None, "a.xml": voc()}, "b.png", False),
        ({"a.png": None, "x.json": coco(bbox=BOX)}, "b.png", False),
        ({"a.png": None, "x.json": coco(bbox=BOX)}, "良品/b.png", True),
        ({"images/a.png": None, "masks/a.png": mask()}, "images/b.png", True),
        ({"crack/a.jpg": None, "crack/a.png": mask(BOX)}, "crack/b.jpg", False),
    ],
)
def test_when_no_label_file_means_no_defect(tmp_path, files, name, good):
    catalog = read(tmp_path, files | {name: None})
    assert found(catalog).get(name) == ([] if good else None)
    assert good or f"warning {name}" in told(catalog)


def test_labels_whose_image_is_embedded_or_missing(tmp_path):
    with pytest.raises(InputError, match="holds no images, only 1 other"):
        read(tmp_path, {"lost.xml": SCRATCH})
    inside = labelme("line", [[10, 20], [30, 20]]) | {"imageData": encoded(texture(1))}
    catalog = read_catalog(write(tmp_path, {"a.json": inside}))
    assert np.array_equal(catalog.evaluation[0].scene(1).pixels[..., 0], texture(1))
    assert catalog.evaluation[0].scene(1).labelled()[20, 10:30].all()
    assert "error lost.xml: its image lost is missing" in told(catalog)


def test_strips_with_alpha_soft_masks_and_several_masks(tmp_path):
    strip, soft = np.dstack((texture(0), mask())), mask(BOX, level=250) | texture(1) // 4
    strip[:, :8, 0] = 255
    labels = mask((1, 1, 5, 5), level=1).astype(np.uint16) + mask((60, 9, 70, 19), level=2)
    files = {
        "images/[1].png": strip,
        "masks/[1]_mask1.png": soft,
        "masks/[1]_mask2.png": labels,
        "images/narrow.png": texture(2, (80, 60)),
        "images/grey.png": None,
        "masks/grey.png": mask(BOX, level=85) + mask((60, 20, 70, 30)),
    }
    catalog = read(tmp_path, files)
    assert found(catalog) == {
        "images/[1].png": [("defect", *BOX), ("defect", 1, 1, 5, 5), ("defect", 60, 9, 70, 19)],
        "images/grey.png": [("defect", *BOX), ("defect", 60, 20, 70, 30)],
        "images/narrow.png": [],
    }


def test_class_folders_with_empty_masks_and_an_image_in_two(tmp_path):
    files = {"MT_Free/a": mask(), "Crack/b": mask(BOX), "Crack/c": mask(), "Fray/b": mask(BOX)}
    for name, pixels in files.items():
        write(tmp_path, {f"{name}.jpg": texture(name[-1]), f"{name}.png": pixels})
    catalog = read_catalog(tmp_path)
    assert catalog.classes == ("Crack", "Fray")
    assert sorted(len(sample.marks) for sample in catalog.learn) == [0, 2]
    assert "Crack/c.png: the folder of c.jpg names a defect, but none" in told(catalog)


@pytest.mark.parametrize("seed", range(5))
def test_a_mask_gives_the_same_defects_in_bands(tmp_path, monkeypatch, seed):
    path = write(tmp_path, {"a.png": np.random.default_rng(seed).random((60, 100)) < 0.008})

    def defects():
        marks = masks.defects(path / "a.png", 0, 100, 60)
        return sorted(sorted(zip(mark.x, mark.y, strict=True)) for mark in marks)

    whole = defects()
    monkeypatch.setattr(masks, "BAND_PX", 100 * (1 + 4 * seed))
    assert len(whole) > 3
    assert defects() == whole


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public label samples are absent")
@pytest.mark.parametrize(("name", "count"), [("labelme", 3), ("cvat", 2), ("roboflow-yolo", 3)])
def test_files_from_real_tools(name, count):
    catalog = read_catalog(SHARED / "label-samples" / name)
    assert sum(bool(sample.marks) for sample in catalog.evaluation) == count
