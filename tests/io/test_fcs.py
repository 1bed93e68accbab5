import numpy as np
import pytest

import covary as cv


def fcs(events, version="3.1", **keywords):
    """A file laid out as the standard prescribes: header, keywords, data."""
    text = {
        "$MODE": "L",
        "$DATATYPE": {"u": "I", "f": "F" if events.itemsize == 4 else "D"}[events.dtype.kind],
        "$BYTEORD": "4,3,2,1" if events.dtype.byteorder == ">" else "1,2,3,4",
        "$PAR": events.shape[1],
        "$TOT": len(events),
        "$NEXTDATA": 0,
    }
    for at in range(1, events.shape[1] + 1):
        text |= {f"$P{at}N": f"FL{at}", f"$P{at}B": 8 * events.itemsize, f"$P{at}R": 1024, f"$P{at}E": "0,0"}
    start, end = 1024, 1023 + events.nbytes
    if version != "2.0":
        text |= {"$BEGINDATA": start, "$ENDDATA": end}
    text |= {f"${key}": value for key, value in keywords.items()}
    segment = "|" + "".join(f"{key}|{value}|" for key, value in text.items())
    offsets = "".join(f"{offset:8}" for offset in (58, 57 + len(segment), start, end, 0, 0))
    return f"FCS{version}    {offsets}{segment}".encode().ljust(start) + events.tobytes()


@pytest.mark.parametrize(
    ("version", "dtype"), [("2.0", ">u2"), ("3.0", ">f4"), ("3.1", "<f8"), ("3.1", "<u4")]
)
def test_markers_name_the_channels(read_text, version, dtype):
    events = np.array([[1, 20, 300], [4, 50, 600]], dtype)
    table = read_text(fcs(events, version, P2S="CD4"))
    assert table.names == ("FL1", "CD4", "FL3")
    np.testing.assert_array_equal(table.values, events)


@pytest.mark.parametrize("amplification", ["4,0", "4,1"])
def test_log_amplification_and_gain_are_undone(read_text, amplification):
    events = np.array([[0, 10], [256, 20], [768, 30]], ">u2")
    table = read_text(fcs(events, "2.0", P1E=amplification, P2G=2))
    np.testing.assert_allclose(table.values, [[1, 5], [10, 10], [1000, 15]])


def test_spillover_is_applied(read_text):
    dyes = np.array([[100.0, 0], [0, 50], [30, 70]])
    detected = dyes @ [[1, 0.25], [0.125, 1]]
    events = np.column_stack([detected[:, 1], [7, 8, 9], detected[:, 0]])
    content = fcs(events, SPILLOVER="2,FL3,FL1,1,0.25,0.125,1")
    np.testing.assert_allclose(read_text(content).values[:, [2, 0]], dyes, atol=1e-12)
    np.testing.assert_array_equal(read_text(content, layer="raw").values, events)
    with pytest.raises(cv.DataError, match="spillover"):
        read_text(fcs(events, SPILLOVER="2,FL3,FL1,1,1,1,1"))


def test_wrong_count_of_events(read_text):
    with pytest.raises(cv.DataError, match="claims 1,000,000,000,000 events"):
        read_text(fcs(np.ones((2, 2)), TOT=10**12))
