import gzip

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy import units
from astropy.table import MaskedColumn, QTable, Table
from hypothesis import given
from hypothesis import strategies as st

from skyprior import InputError
from skyprior.config import DataConfig
from skyprior.tables import formats, rows, sheet
from support import plan, shared

CLEAN = """\
group,x,x_err,y,y_err
NGC 1,0.5,0.1,-2.5,0.2
NGC 1,1.25,0.1,-1.75,0.25
Müller,0.75,0.05,,0.2
Müller,1.5,0.05,-1.5,0.2
0012,2.0,0.1,-1.0,0.15
"""
HEADER, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS) + "\n"
COLUMNS = {
    "group": ["NGC 1", "NGC 1", "Müller", "Müller", "0012"],
    "x": [0.5, 1.25, 0.75, 1.5, 2.0],
    "x_err": [0.1, 0.1, 0.05, 0.05, 0.1],
    "y": [-2.5, -1.75, np.nan, -1.5, -1.0],
    "y_err": [0.2, 0.25, 0.2, 0.2, 0.15],
}


def read(table, /, **options):
    return plan("ks-hierarchy", table, **options).problem.data


@pytest.fixture
def read_text(tmp_path):
    def read_text(content, **options):
        path = tmp_path / "table.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path, **options)

    return read_text


def assert_clean(data):
    assert data.labels["group"].tolist() == ["NGC 1", "Müller", "0012"]
    assert data["group"].tolist() == [0, 0, 1, 2]
    for role in ("x", "x_err", "y", "y_err"):
        assert data[role].tolist() == np.delete(COLUMNS[role], 2).tolist()
    assert {why: found.tolist() for why, found in data.left_out.items()} == {"no y": [2]}


SPACED = CLEAN.replace(",,", ",nan,").replace("NGC 1", '"NGC 1"')
FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": SPACED.replace(",", "   "),
    "commented header": "# " + SPACED.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "space after comma": SPACED.replace(",", ", "),
    "title": "Table 2, x and y by group\n\n" + CLEAN,
    "padded title": "Table 2,,,,\n,,,,\n" + CLEAN,
    "comment naming the columns": "# group x x_err y y_err\n" + CLEAN,
    "comments": "# From the survey\n" + CLEAN.replace("0012", "# checked\n0012"),
    "units": f"{HEADER}\n,dex,dex,[Msun/yr],dex\n{BODY}",
    "units and dashes": f"{HEADER}\n ,dex, , , \n---,---,---,--,--\n{BODY}".replace(",", "\t"),
    "empty rows": "\n" + CLEAN.replace("\nM", "\n\n,,,,\nM") + "\n \n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "index column": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "case and spaces": " Group ,X, X_ERR,Y ,y_Err\n" + BODY,
    "typographic minus": CLEAN.replace("-", "−"),
    "fortran exponents": CLEAN.replace("1.25", "0.125D+01").replace("0.15", "1.5d-1"),
    "plus signs": CLEAN.replace(",2.0", ",+2."),
    **{
        f"missing as {mark}": CLEAN.replace(",,", f",{mark},")
        for mark in ("NaN", "NA", "--", "...", "#N/A")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it_reads_as_the_clean_file(read_text, form):
    assert_clean(read_text(FORMS[form]))


@pytest.mark.parametrize(
    "form", ["ascii.ecsv", "ascii.mrt", "ascii.ipac", "fits", "votable", "hdf5", "parquet", "xlsx"]
)
@pytest.mark.parametrize("zipped", [False, True])
def test_every_format_gives_the_same_rows(tmp_path, form, zipped):
    path, columns = tmp_path / "table", COLUMNS | {"group": ["NGC 1", "NGC 1", "M", "M", "0012"]}
    table = Table(columns | {"y": MaskedColumn(columns["y"], mask=np.isnan(columns["y"]))})
    if form == "xlsx":
        pd.DataFrame(columns).to_excel(path, engine="openpyxl", startrow=2, startcol=1, index=False)
    elif form == "parquet":
        pd.DataFrame(columns).to_parquet(path)
    elif form == "hdf5":
        Table(columns).write(str(path), format=form, path="survey/rows")
    else:
        table.write(str(path), format=form)
    if zipped:
        path.write_bytes(gzip.compress(path.read_bytes()))
    assert read(path).digest() == read(columns).digest()


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes().astype({"group": "category"}),
        lambda columns: pd.DataFrame(columns).set_index("group"),
        lambda columns: Table(columns).as_array(),
        lambda columns: QTable(columns | {"x": columns["x"] * units.kpc}),
        lambda columns: columns | {"y": np.ma.masked_equal(np.nan_to_num(columns["y"], nan=7), 7)},
        lambda columns: columns | {"y": [-2.5, "-1.75", None, -1.5, -1]},
        lambda columns: xr.Dataset({name: ("row", values) for name, values in columns.items()}),
    ],
)
def test_tables_in_memory(make):
    assert_clean(read(make(COLUMNS)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1.25", "1.2.5"), r"line 3, column 'x': '1.2.5' is not a number"),
        ("title\n\n" + CLEAN.replace("\n0012,2.0", "\n\n0012,two"), r"line 9, column 'x': 'two'"),
        (CLEAN.replace("0.5,0.1,-2.5", "0.5,0.1,oops"), r"line 2, column 'y': 'oops'"),
        (CLEAN.replace("0.25", "<0.25"), r"line 3, column 'y_err': '<0.25'"),
        (CLEAN + HEADER + "\n" + BODY, r"line 7, column 'x': 'x' is not a number"),
        (CLEAN.replace("-1.75,0.25", "-1.75"), r"line 3: the row ends before column 'y_err'"),
        (CLEAN.replace("1.25", "1,25"), r"line 3: the row has 6 cells"),
        (CLEAN.replace("x_err", "x"), r"columns 2 and 3 are both named 'x'"),
        (CLEAN.replace("0.25", "-0.25"), r"line 3, column 'y_err': -0.25 is a negative error"),
        (
            CLEAN.replace("-1.75", "-99"),
            r"line 3, column 'y': -99 looks like a marker.*data.missing",
        ),
        (
            CLEAN.replace("-1.75,0.25", "-20,-20"),
            r"line 3, column 'y_err': -20 looks like a marker",
        ),
        (CLEAN.replace("0012", "ngc1"), r"line 6, column 'group': 'ngc1' differs from 'NGC 1'"),
        (
            CLEAN.replace(",", "\t")
            .replace("\t0.5\t", "\t1,500\t")
            .replace("1.25", "1")
            .replace("0.75", "2")
            .replace("\t1.5", "\t3")
            .replace("2.0", "4"),
            "decimals or thousands",
        ),
        (CLEAN.replace("y_err", "sigma"), r"role 'y_err'.*'sigma'.*one number"),
        (CLEAN + "Total,6,0.4,-6.75,1", "line 7.*summary row"),
        (HEADER, "too few rows"),
        ("", "empty"),
        (bytes(range(256)) * 4, "neither a known table format nor text"),
        (b"SIMPLE  =  broken", "cannot be read as a table|no table"),
    ],
)
def test_bad_tables_are_refused_with_their_place(read_text, content, message):
    with pytest.raises(InputError, match=f"table.txt.*({message})"):
        read_text(content)


def test_a_negative_error_on_a_row_that_is_not_used_is_no_fault(read_text):
    assert_clean(read_text(CLEAN.replace(",,0.2", ",,-3.7")))


def test_markers_and_labels_are_settled_by_options(read_text):
    marked = CLEAN.replace(",,", ",-99.0,")
    assert_clean(read_text(marked, missing=[-99]))
    assert_clean(read_text(CLEAN.replace(",,", ",bad,"), missing="bad"))
    assert read_text(marked, not_missing=[-99]).size == 5
    renamed = CLEAN.replace("NGC 1,1.25", "ngc1,1.25")
    assert_clean(read_text(renamed, similar_labels="merge"))
    assert len(read_text(renamed, similar_labels="distinct").labels["group"]) == 4


def test_utf_8_is_never_taken_for_another_encoding(read_text):
    text = HEADER + "".join(f"\nA{i},{i}.197,0.109,−1.{i}93,0.217" for i in range(24))
    assert read_text(text)["y"][0] == -1.093


def test_identifiers_stay_text(read_text):
    names = ["1E5", "100000", "1234567890123456789", "1234567890123456788", "仙女座"]
    text = HEADER + "".join(f"\n{name},{i},0,{i * i},1" for i, name in enumerate(names))
    assert read_text(text).labels["group"].tolist() == names


def test_a_file_without_a_header_has_numbered_columns(read_text):
    columns = {role: f"col{i}" for i, role in enumerate(COLUMNS, 1)}
    data = read_text("# notes\n" + BODY, header=False, columns=columns)
    assert data.digest() == read(COLUMNS).digest()


def test_errors_may_be_one_number_or_absent_in_x():
    table = {name: COLUMNS[name] for name in ("group", "x", "y")}
    checked = plan("ks-hierarchy", table, columns={"y_err": 0.3})
    assert checked.problem.data["y_err"].tolist() == [0.3] * 4
    assert "x is taken as exact" in checked.rows_text()


def test_an_error_column_is_not_guessed_for_another_value():
    with pytest.raises(InputError, match="may belong to something else"):
        read(COLUMNS, columns={"x": "y", "y": "x"})


def test_rows_are_selected_by_value_list_range_and_presence():
    table = COLUMNS | {
        "y": [1, 2, 3, 4, 5],
        "flag": [1, 1, 0, 1, 1],
        "extra": ["a", "", "b", "c", "d"],
    }
    assert read(table, select={"flag": 1}).rows.tolist() == [0, 1, 3, 4]
    assert read(table, select={"group": ["NGC 1", "0012"]}).rows.tolist() == [0, 1, 4]
    assert read(table, select={"x": {"min": 0.75, "max": 1.5}}).rows.tolist() == [1, 2, 3]
    assert (
        read(table, require=["extra"]).account() == "Using 4 of 5 rows; left out 1 with no extra."
    )
    with pytest.raises(InputError, match="Did you mean 'NGC 1'"):
        read(table, select={"group": ["NGC1", "0012"]})


def test_columns_of_unequal_length_or_shape_are_refused():
    with pytest.raises(InputError, match="'x' has 2 values"):
        read(COLUMNS | {"x": [1, 2]})
    with pytest.raises(InputError, match="one value in each row"):
        read(COLUMNS | {"x": np.ones((5, 2))})


def test_one_of_several_tables_is_picked_by_its_columns_or_by_name(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["a", "b"]}).to_excel(book, sheet_name="Notes")
        pd.DataFrame(COLUMNS).to_excel(book, sheet_name="Data")
    assert_clean(read(path))
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame(COLUMNS | {"y": range(5)}).to_excel(book, sheet_name="Newer")
    with pytest.raises(InputError, match=r"several tables.*data.table"):
        read(path)
    assert_clean(read(path, table="data"))
    assert read(path, table=3).size == 5


@pytest.mark.parametrize(
    ("module", "limit", "content", "message"),
    [
        (formats, "MAX_FILE_BYTES", gzip.compress(bytes(10_000), mtime=0), "limit of 100 bytes"),
        (sheet, "MAX_ROWS", CLEAN + BODY * 20, "limit of 100"),
        (
            rows,
            "MAX_GROUPS",
            HEADER + "".join(f"\n{i},{i},0,1,1" for i in range(101)),
            "101 different labels",
        ),
    ],
)
def test_input_past_a_limit_is_refused(read_text, monkeypatch, module, limit, content, message):
    monkeypatch.setattr(module, limit, 100)
    with pytest.raises(InputError, match=message):
        read_text(content)


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(CLEAN)), st.integers(0, 4), st.text(',;"\n\t #-.e1x\0−', max_size=3)
        ),
        max_size=4,
    )
)
def test_a_damaged_table_gives_finite_rows_or_an_input_error(read_text, edits):
    text = CLEAN
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    try:
        data = read_text(text)
    except InputError as error:
        assert "table.txt" in str(error)
        assert "cannot be read as a table" not in str(error)
    else:
        assert all(np.isfinite(values).all() for values in data.values())
        assert data.size + sum(map(len, data.left_out.values())) == data.source.size


@pytest.mark.parametrize(
    ("name", "wanted", "shape"),
    [
        ("formats/vizier_harris1997.tsv", ["Rsun", "[Fe/H]"], (50, 11)),
        ("formats/vizier_arp_two_tables.tsv", ["Arp", "Size"], (338, 12)),
        ("formats/vizier_arp_two_tables.tsv", ["Arp", "VT"], (592, 13)),
        ("formats/cds_astropy_vizier/table1.dat", [], (15, 18)),
        ("formats/cds_astropy_vizier/table5.dat.gz", [], (49, 10)),
        ("formats/ecsv_edge_rdist17.csv", [], (126, 17)),
        ("formats/ipac_irsa_dust.tbl", [], (25, 6)),
        ("formats/votable_vizier_kang2010.xml", [], (50, 22)),
        ("formats/votable_vizier_binary2.xml", [], (20, 12)),
        ("regression/hyperfit_FP6dFGS.tab", ["logsigma"], (8803, 7)),
    ],
)
def test_published_files_have_their_shapes(name, wanted, shape):
    path = shared(f"data/{name}")
    found = formats.read_file(path, DataConfig(), wanted)
    assert (found.size, len(found.names)) == shape
    assert all(len(found.fetch(index)) == found.size for index in range(shape[1]))
