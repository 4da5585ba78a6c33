"""Recognises each file of a folder by its content, and decides about images that have no labels."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from camera.files.text import read_text
from inspection.records import InputError
from training.data.forms import coco, cvat, labelme, masks, voc, yolo
from training.data.forms.documents import MAX_BYTES, JsonFile, read_xml
from training.data.forms.labels import Entry, Labels
from training.data.forms.tree import IMAGE_SUFFIXES, Part, Tree
from training.data.problems import Place

UNLABELLED = "good images"

_RENDERINGS = {"segmentationclass", "segmentationobject"}
_LABEL_FOLDERS = {"annotations", "labels", *masks.FOLDERS}
_LABEL_SUFFIXES = {".csv", ".json", ".jsonl", ".ndjson", ".tsv", ".txt", ".xml"}
_IMAGE_NAME = re.compile("|".join(map(re.escape, IMAGE_SUFFIXES)), re.IGNORECASE)


def read_labels(tree: Tree) -> Labels:
    """Afterwards each image has an entry with its part, and one that cannot be used is broken."""
    labels, mask_files = Labels(tree), masks.find(tree)
    images = [
        path
        for path in tree.pictures()
        if path not in mask_files and _RENDERINGS.isdisjoint(map(str.lower, tree.folders(path)))
    ]
    tree.index(images)
    unreadable = [f for f in tree.with_suffix(".json", ".xml") if not _read_document(labels, f)]
    with labels.problems.caught(tree.folder, "its image sets are not used"):
        voc.read_image_sets(labels)
    yolo.read(labels)
    masks.read(labels, mask_files)
    others = sorted(set(tree.files) - labels.used - mask_files - set(images))
    for file in others:
        labels.problems.add("note", file, "it is not an image or a label file of a known form")
    if not images and not labels.entries:
        count = f", only {len(tree.files)} other files" if tree.files else ""
        raise InputError(f"{tree.folder} holds no images{count}")
    if not labels.entries and tree.folder.name.lower() in ("images", "jpegimages"):
        beside = (p for p in tree.folder.parent.iterdir() if p.name.lower() in _LABEL_FOLDERS)
        if found := next(beside, None):
            raise InputError(f"the labels seem to be in {found}; give the folder {found.parent}")
    for entry in labels.entries.values():
        entry.part = _part(labels, entry.image, entry.part)
    suspects = [f for f in others if f.suffix.lower() in _LABEL_SUFFIXES or _among_labels(tree, f)]
    _add_unlabelled(labels, images, unreadable, suspects)
    return labels


def _read_document(labels: Labels, file: Path) -> bool:
    with labels.problems.caught(file, "it is not used"):
        labels.used.add(file)
        if file.suffix.lower() == ".xml":
            root = read_xml(file)
            if reader := {"annotation": voc.read, "annotations": cvat.read}.get(root.tag):
                reader(labels, root)
                return True
        elif (document := JsonFile(file)).has("shapes"):
            labelme.read(labels, document)
            return True
        elif document.has("images", "annotations"):
            coco.read(labels, document)
            return True
        labels.used.remove(file)
        return True
    return False


def _part(labels: Labels, image: Path, stated: Part | None = None) -> Part | None:
    """A folder named `val` or `test` is never learned from, whatever a list says."""
    by_folder, listed = labels.tree.part(image), labels.parts.get(image) or stated
    return by_folder if by_folder in ("val", "test") else listed or by_folder


def _add_unlabelled(
    labels: Labels, images: list[Path], unreadable: list[Path], suspects: list[Path]
) -> None:
    """Most tools save nothing for an image without defects, and nothing for one never opened."""
    tree, labelled = labels.tree, list(labels.entries.values())
    forms = {entry.form for entry in labelled}
    labelled_folders = {entry.image.parent for entry in labelled}
    labelled_parts = {entry.part for entry in labelled}
    states_good = any(not (e.figures or e.masks or e.broken) for e in labelled)
    class_folders = any(
        m.parent == e.image.parent != tree.folder for e in labelled for _, m in e.masks
    )
    sorted_by_folder = any(map(tree.is_good, images))
    mask_homes = {
        folder.parent
        for up in {up for image in images for up in image.parents[:2]}
        for name in masks.FOLDERS
        if (folder := up / name).is_dir()
    }
    stems = {image.stem for image in images}
    failed = {file.stem: file for file in (*suspects, *unreadable) if file.stem in stems}
    # A file that is named after no image may hold the labels of any.
    shared = [f for f in unreadable if f.stem not in stems]
    shared += [f for f in suspects if not labelled and _seems_labels(tree, f)]

    def doubt(image: Path, part: Part | None) -> str | None:
        if file := failed.get(image.stem):
            return f"{file.name} cannot be read as its labels"
        if tree.is_good(image):
            return None
        if shared:
            return f"its labels may be in {shared[0].name}, which cannot be read"
        if orphan := labels.orphans.get(part) or labels.orphans.get(None):
            return f"its labels may be those in {orphan.name} that fit no image"
        if tree.is_bad(image):
            return "its folder says that it has a defect, but nothing says where"
        if forms <= {masks.FORM} and mask_homes.intersection(image.parents[:2]):
            return None
        if forms & {coco.FORM, cvat.FORM}:
            return "no label file lists it"
        if states_good:
            return "it has no labels, while good images here have empty ones"
        if sorted_by_folder or class_folders:
            return "it has no labels and is not in a folder of good images"
        if labelled and (part not in labelled_parts or image.parent not in labelled_folders):
            return "nothing in its folder is labelled; name the folder `good` if its images are"
        return None

    assumed = Counter[Path]()
    for image in (image for image in images if image not in labels.entries):
        entry = labels.entries[image] = Entry(image, Place(image), UNLABELLED)
        entry.part = _part(labels, image)
        if reason := doubt(image, entry.part):
            entry.broken = True
            labels.problems.add("warning", image, f"{reason}; it is left out")
        elif forms - {masks.FORM} and not tree.is_good(image):
            assumed[image.parent] += 1
    for folder, count in assumed.items():
        labels.problems.add("warning", folder, f"{count} images with no label file count as good")


def _among_labels(tree: Tree, file: Path) -> bool:
    return not _LABEL_FOLDERS.isdisjoint(map(str.lower, tree.folders(file)))


def _seems_labels(tree: Tree, file: Path) -> bool:
    """Of a file of no known form. Taking its images for good ones would teach defects as normal."""
    if _among_labels(tree, file) or re.search("annot|label|train", file.stem.lower()):
        return True
    with suppress(InputError):
        return "readme" not in file.stem.lower() and bool(
            _IMAGE_NAME.search(read_text(file, MAX_BYTES))
        )
    return True
