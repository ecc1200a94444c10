import numpy as np
import pytest

from uqcxr.datasets.folders import find_films, read_dataset
from uqcxr.errors import TableError

NIH_HEADER = (
    "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient {},View Position,"
    "OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y],\n"
)
NIH_ROWS = (
    "00000001_000.png,Cardiomegaly,0,1,58,M,PA,2682,2749,0.143,0.143,\n"
    "00000002_000.png,No Finding,0,2,81,F,AP,2500,2048,0.171,0.171,\n"
)


@pytest.fixture
def lay_out(tmp_path):
    """Write files, each a name with its text or a bare name, and return their folder."""

    def write(*names, **texts):
        for name, text in (dict.fromkeys(names, "") | texts).items():
            (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        return tmp_path / "data"

    return write


def paths_in(folder, **options):
    films = read_dataset(folder, **options).films
    return [path.relative_to(folder).as_posix() for path in films["path"]]


@pytest.mark.parametrize(
    ("table", "sex"), [("Data_Entry_2017.csv", "Gender"), ("Data_Entry_2017_v2020.csv", "Sex")]
)
def test_nihs_download_is_read_as_it_unpacks(lay_out, table, sex):
    films = ["images_001/images/00000001_000.png", "images_002/images/00000002_000.png"]
    tables = {
        table: NIH_HEADER.format(sex) + NIH_ROWS,
        "train_val_list.txt": "00000001_000.png\n",
        "test_list.txt": "00000002_000.png",
        "BBox_List_2017.csv": (
            "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
            "00000002_000.png,Infiltrate,256,512,128,64,,,\n"
        ),
    }
    folder = lay_out(*films, "README_CHESTXRAY.pdf", "images_001.tar.gz", **tables)
    dataset = read_dataset(folder, tell=(told := []).append)
    assert told[0] == f"{folder}: the labels are from {table}."
    assert paths_in(folder) == films
    assert dataset.films[["split", "sex", "Cardiomegaly"]].to_numpy().tolist() == [
        ["train", "M", 1],
        ["test", "F", 0],
    ]
    assert dataset.boxes.to_numpy().tolist() == [
        ["00000002_000.png", "Infiltration", 0.25, 0.5, 0.125, 0.0625]
    ]


def test_chexperts_tables_name_their_splits_and_start_above_the_folder(lay_out):
    films = [f"{each}/study1/view1_frontal.jpg" for each in ("train/patient1", "valid/patient2")]
    tables = {f"{film[:5]}.csv": f"Path,Edema\nCheXpert-v1.0-small/{film},1.0" for film in films}
    folder = lay_out(*films, **tables)
    assert paths_in(folder) == films
    assert read_dataset(folder).films["split"].tolist() == ["train", "val"]


def test_any_folder_with_a_table_is_read_and_spare_films_are_named(lay_out):
    tables = {"Our audit.csv": "file;Mass\nB;1\na.png;0", "scanners.csv": "make,model\nx,y"}
    folder, told = lay_out("x/A.JPG", "y/z/b.dcm", "c.png", "x/._A.JPG", **tables), []
    assert paths_in(folder, tell=told.append) == ["y/z/b.dcm", "x/A.JPG"]
    assert "left out 1 film with no labels: c.png" in told[-1]


def test_of_two_tables_one_must_be_given(lay_out):
    folder = lay_out("a.png", **{"one.csv": "film,Mass\na,1", "two.csv": "film,Mass\na,0"})
    with pytest.raises(TableError, match=r"several tables.*one\.csv, two\.csv"):
        read_dataset(folder)
    assert read_dataset(folder / "two.csv").films["Mass"].tolist() == [0]


@pytest.mark.parametrize(
    ("files", "rows", "cause"),
    [
        ("a.png", "a.png b.png c.png", "missing 2 of the 3 labelled films. Add.*\nb.png\nc.png"),
        ("images_001.tar.gz", "a.png", "Unpack its archives"),
        ("x/a.png y/a.png", "a.png", "several files.*\na.png: x/a.png, y/a.png"),
        ("a.png", "a.png a.jpg", "one and the same file"),
        ("p1/view.png", "p1/view.png p2/view.png", "missing 1 of the 2.*\np2/view.png"),
    ],
)
def test_films_that_are_missing_or_in_doubt_are_listed(lay_out, files, rows, cause):
    table = "film,Mass\n" + "".join(f"{row},1\n" for row in rows.split())
    with pytest.raises(TableError, match=cause):
        read_dataset(lay_out(*files.split(), **{"labels.csv": table}))


def test_a_folder_with_no_labels_says_so(lay_out):
    with pytest.raises(TableError, match="no table of labels"):
        read_dataset(folder := lay_out("a.png"))
    with pytest.raises(TableError, match="no folder"):
        read_dataset(folder / "gone")


def test_of_several_copies_the_largest_is_found(lay_out):
    folder = lay_out("small/a.jpg", **{"large/a.jpg": "more pixels"})
    assert find_films(folder, ["a.png", "b.png"]) == {"a.png": folder / "large" / "a.jpg"}


def test_of_nihs_two_tables_the_later_is_used_and_named(lay_out):
    tables = {
        f"Data_Entry_2017{issue}.csv": f"Image Index,Finding Labels\na.png,{finding}"
        for issue, finding in (("", "Mass"), ("_v2020", "Hernia"))
    }
    films = read_dataset(lay_out("a.png", **tables), tell=(told := []).append).films
    assert films[["Mass", "Hernia"]].to_numpy().tolist() == [[0, 1]]
    assert "from Data_Entry_2017_v2020.csv, not from Data_Entry_2017.csv" in told[0]


def test_the_splits_tables_and_the_boxes_share_their_findings(lay_out):
    tables = {
        "train.csv": "film,Rib fracture,scanner\na,1,x",
        "test.csv": "film,rib_fracture\nb,0",
        "boxes.csv": "film,finding,x,y,w,h\na,RIB FRACTURE,0,0,1,1\na,Tube,0,0,1,1",
    }
    dataset = read_dataset(lay_out("a.png", "b.png", **tables), expected=())
    assert (dataset.finding_names, dataset.extras) == (("Rib fracture",), ("scanner",))
    assert dataset.films[["Rib fracture", "scanner"]].to_numpy().tolist() == [[1, "x"], [0, ""]]
    assert dataset.boxes["finding"].tolist() == ["Rib fracture"]


def test_second_opinions_and_opacities_come_with_the_labels(lay_out):
    tables = {
        "audit.csv": "film,labels\na.png,Pneumonia|Edema\nb.png,Mass\nc.png,No Finding",
        "boxes.csv": "film,finding,x,y,w,h\na,Edema,0,0,1,1",
        "opacity_boxes.csv": "film,x,y,w,h\nA.jpg,.1,0,.2,1\nA.jpg,.6,0,.2,1\nb,0,0,1,1",
        "second_opinions.csv": (
            "film,rsna_class,pneumothorax_confirmed,problem\n"
            "A.jpg,Opacity,1,poor quality\nb,,,rotated\nc,normal,0,\nz,normal,0,"
        ),
    }
    dataset = read_dataset(lay_out("a.png", "b.png", "c.png", **tables))
    opinions = dataset.opinions
    assert opinions["unusable"].to_dict() == {"a.png": False, "b.png": True, "c.png": False}
    for column in ("abnormal", "pneumothorax"):
        np.testing.assert_equal(opinions[column].to_numpy(), [1, np.nan, 0])
    assert len(dataset.boxes) == 1
    assert dataset.boxes_with_opacities()[["film", "finding", "x"]].to_numpy().tolist() == [
        ["a.png", "Edema", 0],
        ["a.png", "Pneumonia", 0.1],
        ["a.png", "Pneumonia", 0.6],
    ]


def test_an_unknown_opinion_is_a_fault(lay_out):
    tables = {"labels.csv": "film,Mass\na,1", "second_opinions.csv": "film,problem\na,blurred"}
    with pytest.raises(TableError, match=r"row 2: problem is 'blurred'.*not frontal, rotated"):
        read_dataset(lay_out("a.png", **tables))
