import json

import numpy as np
import pytest

from ikrt.datasets.coco import coco_results, read_coco
from ikrt.datasets.load import load
from ikrt.errors import InputError
from tests.datasets.samples import write_image, write_text

# Every format describes the same person: columns 10 to 29 and rows 20 to 59, counted from 0.
BOX = [10, 20, 20, 40]
VOC = """<annotation><size><width>200</width><height>100</height></size>
<object><name>person</name><difficult>0</difficult>
<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>30</xmax><ymax>60</ymax></bndbox></object></annotation>"""
INRIA = """# PASCAL Annotation Version 1.00
Image size (X x Y x C) : 200 x 100 x 3
Database : "The INRIA Rhône-Alpes Annotated Person Database"
Objects with ground truth : 1 { "PASperson" }
# Top left pixel co-ordinates : (0, 0)
Center point on object 1 "PASperson" (X, Y) : (20, 25)
Bounding box for object 1 "PASperson" (Xmin, Ymin) - (Xmax, Ymax) : (10, 20) - (29, 59)
"""
PENN_FUDAN = """# Compatible with PASCAL Annotation Version 1.00
# Top left pixel co-ordinates : (1, 1)
Bounding box for object 1 "PASpersonWalking" (Xmin, Ymin) - (Xmax, Ymax) : (11, 21) - (30, 60)
"""
BBGT = "% bbGt version=3\nperson 11 21 20 40 0 0 0 0 0 0 0\n"
KITTI = "person 0.00 0 -0.2 10.00 20.00 30.00 60.00 1.8 0.4 1.2 1.8 1.4 8.4 0.01\n"
YOLO = "1 0.1 0.4 0.1 0.4\n"


def coco(file_name="f.png", **marks):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": file_name, "width": 200, "height": 100}],
            "categories": [{"id": 1, "name": "car"}, {"id": 3, "name": "person"}],
            "annotations": [
                {"id": 1, "image_id": 7, "category_id": 3, "bbox": BOX, "area": 800, "iscrowd": 0}
                | marks
            ],
        }
    )


LAYOUTS = {
    "VOC": ("JPEGImages/f.jpg", "Annotations/f.xml", VOC),
    "beside the image": ("f.PNG", "f.xml", VOC),
    "INRIA": ("pos/f.png", "annotations/f.txt", INRIA.encode("latin-1")),
    "Penn-Fudan": ("PNGImages/f.png", "Annotation/f.txt", PENN_FUDAN),
    "bbGt": ("images/f.jpg", "annotations/f.txt", BBGT),
    "bbLabeler": ("images/f.jpg", "annotations/f.jpg.txt", BBGT),
    "KITTI": ("image_2/f.png", "label_2/f.txt", KITTI),
    "YOLO": ("images/val/f.jpg", "labels/val/f.txt", YOLO),
    "from Windows": ("images/f.jpg", "labels/f.txt", "\ufeff1\t0,1 0,4 0,1 0,4\r\n\r\n"),
    "COCO": ("val2017/f.png", "annotations/instances_val2017.json", coco()),
    "COCO from another machine": ("images/f.png", "coco.json", coco("C:\\data\\f.png")),
}


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        write_image(tmp_path / "f.png")
        write_text(tmp_path / name, text)
        return load(tmp_path)[0]

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_format_gives_the_same_box(tmp_path, layout):
    image, annotation, text = LAYOUTS[layout]
    image, annotation = write_image(tmp_path / image), write_text(tmp_path / annotation, text)
    write_text(tmp_path / "data.YAML", "names:\n  0: no\n  1: person\n")
    write_text(tmp_path / "README.txt", "Compatible with PASCAL Annotation Version 1.00")
    given = annotation if annotation.suffix == ".json" else annotation.parent
    for data in (tmp_path, given, *([[image.parent, given]] if image.parent != given else [])):
        (frame,) = load(data)
        assert (frame.path, frame.labels, frame.ignore.tolist()) == (image, ("person",), [False])
        np.testing.assert_allclose(frame.boxes, [BOX])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.xml", VOC.replace("<difficult>0", "<difficult>1")),
        ("f.txt", BBGT.replace("0 0\n", "1 0\n")),
        ("f.txt", KITTI.replace("person 0.00 0", "DontCare -1 -1")),
        ("f.json", coco(iscrowd=1)),
        ("f.json", coco(ignore=True)),
    ],
    ids=["difficult", "ign", "DontCare", "iscrowd", "ignore"],
)
def test_ignore_marks(read, name, text):
    assert read(name, text).ignore.tolist() == [True]


def test_a_turned_bbgt_box_becomes_the_upright_one_around_it(read):
    frame = read("f.txt", BBGT.replace("0\n", "90\n"))
    np.testing.assert_allclose(frame.boxes, [[0, 30, 40, 20]], atol=1e-9)


def test_bbgt_visibility(read):
    seen = ["0 11 21 20 10", "1 0 0 0 0", "1 11 21 20 10", "1 11 21 20 40"]
    text = "% bbGt version=3\n" + "".join(f"person 11 21 20 40 {part} 0 0\n" for part in seen)
    assert read("f.txt", text).visible.tolist() == [1, 1, 0.25, 0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.xml", VOC[:-20], "not readable XML"),
        ("f.xml", '<!DOCTYPE a [<!ENTITY e "x">]>' + VOC, "not readable XML"),
        ("f.xml", VOC.replace(">30<", ">5<"), "is -5x40 pixels"),
        ("f.xml", VOC.replace(">21<", "><"), "<bndbox/ymin> should be a number"),
        ("f.xml", VOC.replace(">200<", ">400<"), "describes a 400x100 image"),
        ("f.txt", INRIA.replace("(29, 59)", "(29 59)"), "bounding box is not"),
        ("f.txt", BBGT + "person 1 2 3\n", "line 3: a bbGt row"),
        ("f.txt", YOLO + "0 20 40 20 40\n", "line 2: YOLO's values are fractions"),
        ("f.txt", YOLO.encode("utf-16"), "not UTF-8"),
        ("f.json", coco(image_id=8), "unlisted image_id 8"),
        ("f.json", coco("gone.png"), "can't find the image gone.png"),
        ("f.json", coco(bbox=[1, 2]), "not COCO annotations"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_faults_are_named(read, name, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(name, text)
    assert name in str(error.value)


def test_images_without_annotations(tmp_path):
    for name in ("images/a.png", "images/b.png", "images/c.png", "masks/a.png"):
        write_image(tmp_path / name)
    write_text(tmp_path / "labels/a.txt", YOLO)
    write_text(tmp_path / "labels/b.txt", "")
    assert [len(frame.boxes) for frame in load(tmp_path)] == [1, 0, 0]

    # Only YOLO says that a missing file means an empty frame.
    write_text(tmp_path / "labels/a.txt", KITTI)
    write_image(tmp_path / "neg/d.png")
    with pytest.warns(UserWarning, match=r"c\.png"):
        assert [frame.path.name for frame in load(tmp_path)] == ["a.png", "b.png", "d.png"]


def test_an_annotation_without_its_image_is_named(read, tmp_path):
    write_text(tmp_path / "g.txt", BBGT)
    with pytest.raises(InputError, match=r"g\.txt has no image"):
        read("f.txt", BBGT)


def test_a_damaged_annotation_is_not_taken_for_a_stray_file(read, tmp_path):
    write_image(tmp_path / "g.png")
    write_text(tmp_path / "g.txt", "0 0.5")
    with pytest.raises(InputError, match=r"g\.txt, line 1"):
        read("f.txt", YOLO)


def test_splits_with_the_same_file_names(tmp_path):
    for index, part in enumerate(["train", "val"]):
        write_image(tmp_path / f"images/{part}/1.png")
        write_text(tmp_path / f"labels/{part}/1.txt", f"{index} 0.5 0.5 0.1 0.1")
    write_text(tmp_path / "classes.txt", "train\r\nval\r\n")
    with pytest.warns(UserWarning, match="training and test frames"):
        frames = load(tmp_path)
    assert [(f.path.parent.name,) for f in frames] == [f.labels for f in frames]
    assert [frame.labels for frame in load(tmp_path / "images/val")] == [("val",)]
    with pytest.raises(InputError, match="several data sets"):
        load(tmp_path / "images")


def test_pycocotools_scores_our_results(tmp_path):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    image, path = write_image(tmp_path / "f.png"), write_text(tmp_path / "coco.json", coco())
    results = coco_results([image], [np.array([[*BOX, 0.5]])], "pedestrian", read_coco(path))
    truth = COCO(str(path))
    judge = COCOeval(truth, truth.loadRes(json.loads(json.dumps(results))), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[0] == pytest.approx(1)


def test_real_voc_coco_and_yolo_agree_to_a_pixel(data_dir):
    voc, *others = (
        load(data_dir / "samples/boxes" / name) for name in ("voc", "coco.json", "yolo")
    )
    for frames in others:
        assert len(frames) == 6
        for frame, expected in zip(frames, voc, strict=True):
            assert (frame.path, sorted(frame.labels)) == (expected.path, sorted(expected.labels))
            distances = np.abs(frame.boxes[:, None] - expected.boxes).max(axis=2)
            assert distances.min(axis=0).max() <= 1.01


def test_real_kitti_and_caltech(data_dir):
    (frame,) = load(data_dir / "samples/kitti")
    np.testing.assert_allclose(frame.boxes, [[712.4, 143, 98.33, 164.92]])
    assert sum(f.labels.count("person") for f in load(data_dir / "caltech-road")) == 424
