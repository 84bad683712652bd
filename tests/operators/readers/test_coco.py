import io
import json
import shutil
import warnings
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline
from feedline import DataError, fn
from feedline._formats.coco.columns import Columns
from tests.support import coco
from tests.support.pipelines import build, dali, ints
from tests.support.reading import assert_equal, epoch, mutants

COORDINATES = (
    st.floats(-1e3, 1e3) | st.integers(-(10**20), 10**20) | st.integers(0, 10**5).map(lambda n: n / 100)
)
MASKS = [{"polygon_masks": True, "image_ids": True}, {"pixelwise_masks": True}]


def read(library=feedline, **arguments):
    return epoch("readers.coco", library, **arguments)


@pytest.fixture(scope="module")
def where(tmp_path_factory):
    """DALI loses an RLE mask that shares its label, and mislabels overlaps that reach the last pixel."""
    content, seen = coco.document(), set()
    for found in content["annotations"]:
        if found["iscrowd"] and found["image_id"] not in seen:
            found["category_id"] = 70
            seen.add(found["image_id"])
        else:
            outlines = [[1, 1, 9, 2, 5, 9]] if found["iscrowd"] else found["segmentation"]
            found["segmentation"] = [np.minimum(outline, 36).tolist() for outline in outlines]
            found["category_id"] %= 67
    return coco.write(tmp_path_factory.mktemp("coco"), content)


@pytest.mark.dali
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [
        *MASKS,
        {},
        {"masks": True},
        {"ltrb": True, "ratio": True, "polygon_masks": True, "skip_empty": True},
        {"pixelwise_masks": True, "ratio": True, "avoid_class_remapping": True, "save_img_ids": True},
        {"size_threshold": 6.5, "include_iscrowd": False, "polygon_masks": True},
        {"images": ["16.jpg", "nothing.jpg", "2.jpg", "16.jpg"], "pixelwise_masks": True},
        {"num_shards": 4, "shard_id": 1, "pad_last_batch": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_same_as_dali(where, options):
    assert_equal(read(**where, **options), read(dali(), **where, **options))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_boxes_and_pixel_masks_are_those_of_pycocotools(tmp_path):
    from pycocotools.coco import COCO

    content = coco.document(60, seed=1)
    for outline in (
        each for found in content["annotations"] if not found["iscrowd"] for each in found["segmentation"]
    ):
        outline[:] = np.float32(outline).tolist()
    where = coco.write(tmp_path, content)
    truth = COCO(where["annotations_file"])
    options = {"pixelwise_masks": True, "image_ids": True, "avoid_class_remapping": True, "size_threshold": 0}
    outputs = read(**where, **options)
    assert ints(outputs[-1]) == sorted(truth.imgs)
    for data, boxes, labels, mask, (image,) in zip(*outputs, strict=True):
        objects = truth.imgToAnns[image]
        assert data.tobytes().decode() == truth.imgs[image]["file_name"]
        assert boxes.tolist() == np.float32([each["bbox"] for each in objects]).tolist()
        assert labels.tolist() == [each["category_id"] for each in objects]
        layers = [truth.annToMask(each) * each["category_id"] for each in objects]
        np.testing.assert_array_equal(mask[..., 0], np.max([np.zeros(mask.shape[:2]), *layers], axis=0))


def saved(where, folder, library, **options):
    folder.mkdir(exist_ok=True)
    save = {"save_preprocessed_annotations": True, "save_preprocessed_annotations_dir": str(folder)}
    return read(library, **where, **save, **options), {
        "file_root": where["file_root"],
        "preprocessed_annotations": str(folder),
    }


@pytest.mark.dali
@pytest.mark.parametrize("options", MASKS)
def test_preprocessed_annotations_go_to_and_come_from_dali(where, tmp_path, options):
    for writer, reader in ((feedline, dali()), (dali(), feedline)):
        want, stored = saved(where, tmp_path / writer.__name__, writer, ltrb=True, skip_empty=True, **options)
        assert_equal(read(reader, **stored, **options), want)


def test_preprocessed_annotations_keep_their_options(where, tmp_path):
    want, stored = saved(where, tmp_path, feedline, ratio=True, pixelwise_masks=True)
    assert_equal(read(**stored, pixelwise_masks=True), want)
    with pytest.raises(ValueError, match="ltrb takes effect when annotations are saved"):
        read(**stored, ltrb=True)
    saved(where, tmp_path, feedline)
    with pytest.raises(DataError, match="saved without polygon_masks"):
        read(**stored, polygon_masks=True)


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_stored_sample_opens(tmp_path, is_edited):
    (tmp_path / "a.jpg").write_text("a")
    folder = shutil.copytree(Path(__file__).with_name("preprocessed_coco"), tmp_path / "saved")
    if is_edited:
        (folder / "filenames.dat").write_bytes("a.jpg\r\n\r\n".encode("utf-16"))
    _, boxes, labels, masks = read(file_root=tmp_path, preprocessed_annotations=folder, pixelwise_masks=True)
    assert (boxes[0].tolist(), labels[0].tolist()) == ([[0, 0, 2, 2], [2, 1, 1, 1]], [1, 2])
    assert masks[0][..., 0].tolist() == [[1, 1, 0], [1, 1, 2]]


def one_object(folder, image=(), annotation=(), **more):
    content = {
        "images": [{"id": 1, "file_name": "é.jpg", "width": 8, "height": 4, **dict(image)}],
        "annotations": [{"image_id": 1, "category_id": 5, "bbox": [1, 2, 3, 1], **dict(annotation)}],
        "categories": [{"id": 2}, {"id": 5}],
    }
    return coco.write(folder, content | more)


@pytest.mark.parametrize(
    ("image", "annotation"),
    [
        ({"width": 8.0, "height": "4", "id": 1.0}, {"image_id": "1", "bbox": ["1", 2.0, 3, 1e0]}),
        ({}, {"image_id": 1.0, "category_id": 5.0, "iscrowd": 0.0}),
        ({}, {"iscrowd": "0"}),
        ({}, {"iscrowd": "false"}),
        ({"id": "scan_a"}, {"image_id": "scan_a", "category_id": "5", "iscrowd": None}),
        ({"id": 10**30, "license": None}, {"image_id": 10**30, "area": float("nan"), "iscrowd": False}),
    ],
)
def test_fields_as_tools_write_them(tmp_path, image, annotation):
    _, boxes, labels = read(**one_object(tmp_path, image, annotation), ratio=True, include_iscrowd=False)
    assert (boxes[0].tolist(), labels[0].tolist()) == ([[1 / 8, 2 / 4, 3 / 8, 1 / 4]], [2])


def test_lvis_names_its_images_by_their_urls(tmp_path):
    (tmp_path / "val2017").mkdir()
    path = Path(one_object(tmp_path, {"file_name": "val2017/1.jpg"})["annotations_file"])
    text = path.read_text()
    path.write_text(text.replace('"file_name": "', '"coco_url": "http://images.invalid/'))
    assert read(annotations_file=path)[0][0].tobytes() == b"val2017/1.jpg"
    path.write_text(text.replace("file_name", "name"))
    with pytest.raises(DataError, match=r"all\.json: (?=.*images\[0\]).*no file_name"):
        read(annotations_file=path)


def test_names_as_windows_writes_them(tmp_path):
    (tmp_path / "sub").mkdir()
    path = Path(one_object(tmp_path, {"file_name": "sub/é.jpg"})["annotations_file"])
    text = json.dumps(json.loads(path.read_text()), ensure_ascii=False).replace("/", "\\\\")
    for encoding in "utf-8-sig", "cp1252":
        path.write_bytes(text.encode(encoding))
        assert read(annotations_file=path)[0][0].tobytes().decode() == "sub/é.jpg"
    path.write_bytes(text.replace("é", "ö").encode("cp1252"))
    with pytest.raises(DataError, match=r"all\.json: the name .*not UTF-8"):
        read(annotations_file=path)


@given(
    st.lists(st.lists(st.tuples(COORDINATES, COORDINATES), max_size=4), max_size=3),
    st.sampled_from([None, 1]),
)
def test_vertices_are_read_as_python_reads_them(polygons, indent):
    found = {
        "image_id": 1,
        "segmentation": [[each for pair in polygon for each in pair] for polygon in polygons],
    }
    columns = Columns(
        io.BytesIO(json.dumps({"annotations": [found] * 2}, indent=indent).encode()), True, False
    )
    assert columns["vertex_count"].tolist() == [*map(len, polygons)] * 2
    assert columns["vertices"].ravel().tolist() == np.float32([*chain(*found["segmentation"])] * 2).tolist()


def test_a_wide_id_and_a_bare_polygon(tmp_path):
    where = one_object(tmp_path, {"id": 2**40}, {"image_id": 2**40, "segmentation": [0, 0, 4, 0, 4, 2]})
    *_, polygons, vertices, ids = read(**where, **MASKS[0])
    assert (polygons[0].tolist(), vertices[0].shape, ints(ids)) == ([[0, 0, 3]], (3, 2), [2**40])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotation": {"bbox": [1, 2, 3]}}, r"annotations\[0\]: bbox must be"),
        ({"annotation": {"bbox": [1, "two", 3, 4]}}, r"annotations\[0\].bbox\[1\]"),
        ({"annotation": {"bbox": [float("nan"), 2, 3, 4]}}, r"bbox\[0\]"),
        ({"annotation": {"bbox": [1e39, 2, 3, 4]}}, "finite"),
        ({"annotation": {"category_id": None}}, "has no category_id"),
        ({"annotation": {"category_id": 6}}, "category_id 6 is not among"),
        ({"annotation": {"segmentation": [[1, 2, 3]]}}, "segmentation: it must hold"),
        ({"annotation": {"segmentation": [[1, 2], 3]}}, "segmentation: it must hold"),
        ({"annotation": {"segmentation": {"size": [4, 8], "counts": [40]}}}, "do not add up"),
        ({"annotation": {"segmentation": {"size": [4, 8], "counts": "~"}}}, "do not add up"),
        ({"image": {"width": None}}, "needs its width and height"),
        ({"image": {"id": "a"}, "annotation": {"image_id": "a"}}, "ids are not all integers"),
        ({"images": [{"id": 1, "file_name": name} for name in "ab"]}, "both have the id 1"),
        ({"images": []}, "lists no images"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no annotation has")
def test_faults_are_named(tmp_path, changes, message):
    with pytest.raises(DataError, match=f"all.json: .*{message}"):
        read(**one_object(tmp_path, **changes), pixelwise_masks=True, image_ids=True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotations": []}, 'no "annotations"'),
        ({}, "no annotation has a polygon"),
        ({"annotation": {"segmentation": [[0, 0], [4, 0], [4, 2]]}}, "no annotation has a polygon"),
    ],
)
def test_a_file_with_nothing_to_learn_from_gives_a_warning(tmp_path, changes, message):
    with pytest.warns(UserWarning, match=message):
        read(**one_object(tmp_path, **changes), polygon_masks=True)


@pytest.mark.parametrize(
    ("annotation", "message"), [({"image_id": 2}, "image_id"), ({"bbox": []}, "no bbox")]
)
def test_no_annotation_is_dropped_in_silence(tmp_path, annotation, message):
    with pytest.warns(UserWarning, match=f"1 of 1 annotations are left out.*{message}"):
        assert read(**one_object(tmp_path, annotation=annotation))[1][0].shape == (0, 4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"annotation": {"segmentation": {"size": [8, 4], "counts": [32]}}}, "another size"),
        ({"image": {"width": 10**9, "height": 10**9}}, "max_pixels"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no annotation has")
def test_a_mask_that_cannot_be_painted_is_a_bad_sample(tmp_path, changes, message):
    pipe = build(lambda: fn.readers.coco(**one_object(tmp_path, **changes), pixelwise_masks=True))
    with pytest.raises(DataError, match=f"é.jpg.*{message}"):
        pipe.run()


@pytest.mark.slow
def test_damaged_files_give_a_result_or_a_data_error(tmp_path):
    where, options = coco.write(tmp_path, coco.document(2)), {"pixelwise_masks": True, "image_ids": True}
    _, stored = saved(where, tmp_path / "clean", feedline, **options)
    cases = [
        (
            tmp_path / "all.json",
            where,
            mutants((tmp_path / "all.json").read_bytes(), 150, 0, b'0123456789e-[]",'),
        )
    ]
    cases += [
        (path, stored, mutants(path.read_bytes(), 6)) for path in sorted((tmp_path / "clean").iterdir())
    ]
    outcomes = set()
    for path, arguments, damaged in cases:
        shutil.copy(path, tmp_path / "kept")
        for data in damaged:
            path.write_bytes(data)
            try:
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    outcomes.add(len(read(**arguments, **options, settings={"max_pixels": 1 << 20})))
            except DataError:
                outcomes.add("refused")
        shutil.copy(tmp_path / "kept", path)
    assert outcomes == {5, "refused"}
