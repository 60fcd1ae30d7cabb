import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import drsn_jax as drsn

VALUES = np.round(np.random.default_rng(0).normal(size=(2, 12)), 3)


def read(folder, text, **hints):
    (folder / "table.csv").write_bytes(text.encode())
    return drsn.read_recording(folder / "table.csv", **hints)


@settings(max_examples=150)
@given(
    marks=st.sampled_from(
        [(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (" ", "."), (",", ",")]
    ),
    title=st.sampled_from([[], ["Capture 7"], ["Bench 2, probe x10", "", "2026-10-31"], ["# 12"]]),
    header=st.sampled_from([None, ["time", "CH1", "CH2"], ["TIME(s)", "a", "b"]]),
    start=st.sampled_from(["", "\ufeff"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    empty_rows=st.booleans(),
    trailing_mark=st.booleans(),
    footer=st.sampled_from([[], [""], ["End of export"]]),
)
@example(
    marks=(" ", "."),
    title=["Bench 2, probe x10", "", "2026-10-31"],
    header=None,
    start="",
    line_end="\n",
    empty_rows=False,
    trailing_mark=False,
    footer=[],
)
def test_every_way_of_saving_gives_the_same(
    tmp_path_factory, marks, title, header, start, line_end, empty_rows, trailing_mark, footer
):
    separator, point = marks
    quote = '"' * (separator == point)
    rows = [
        [f"{quote}{value:.3f}{quote}".replace(".", point) for value in (k / 1000, *VALUES[:, k])] for k in range(12)
    ]
    if empty_rows:
        rows[5:5] = [[], ["", "", ""]]
    lines = [separator.join(row + [""] * trailing_mark) for row in [header] * bool(header) + rows]
    recording = read(tmp_path_factory.mktemp("csv"), start + line_end.join(title + lines + footer))
    np.testing.assert_allclose(recording.samples, VALUES, rtol=1e-6)
    assert recording.sample_rate_hz == 1000


@pytest.mark.parametrize(
    ("text", "samples", "rate"),
    [
        ("I,Q\n1,2\n3,-4\n", [[1 + 2j, 3 - 4j]], None),
        ("q;Time (\u00b5s);i\n2;0;1\n-4;0,5;3\n", [[1 + 2j, 3 - 4j]], 2e6),
        (",real,imag\n0,1,2\n1,3,4\n2,0,0\n3,0,1\n", [[1 + 2j, 3 + 4j, 0, 1j]], None),
        ("t,V\nms,V\n0,5\n1,7\n2,6\n", [[5, 7, 6]], 1e3),
        ("X,CH1,Start,Increment,\nSequence,Volt,-1e-7,5e-10\n0,3.5,\n1,2.5,\n", [[3.5, 2.5]], 2e9),
        ("Sample rate (kHz),48\nlevel\n0.5\n0.25\n0.75\n", [[0.5, 0.25, 0.75]], 48e3),
        (
            "Record Length,3,,0.0,5,\nSample Interval,0.5,,0.5,7,\n,,,1.0,6,\n,,,1.5,6,\n,,,2.0,5,\n",
            [[5, 7, 6, 6, 5]],
            2,
        ),
        ("x-axis,1\nsecond,Volt\n0.0,\n0.5,3\n1.0,5\n1.5,4\n2.0,\n", [[3, 5, 4]], 2),
        ("Time,A,Time,B\n0,5,0,1\n0.5,7,0.5,2\n", [[5, 7], [1, 2]], 2),
        ("# I Q\n1 2\n3 -4\n", [[1 + 2j, 3 - 4j]], None),
        (",time,iq\n0,0,(1+2j)\n1,0.5,-4j\n2,1,(1-1j)\n3,1.5,1j\n", [[1 + 2j, -4j, 1 - 1j, 1j]], 2),
        ("I/Q Analyzer_I;I/Q Analyzer_Q\n1;2\n3;-4\n", [[1 + 2j, 3 - 4j]], None),
        ("XDelta,0.5\nInputCenter,1e9\n0.5,1.5\n0.25,2.5\n", [[0.5 + 1.5j, 0.25 + 2.5j]], 2),
        ("Sample rate,8000\ntime,v\n0,5\n1,7\n2,6\n", [[5, 7, 6]], 8000),
        ("1.5+2i\n3-4i\n", [[1.5 + 2j, 3 - 4j]], None),
        ("0,1\n0.5,1.5\n0.25,2.5\n", [[0.5, 0.25], [1.5, 2.5]], None),
        ("Sample,Voltage\n0,3.5\n4,2\n8,1\n12,2\n", [[3.5, 2, 1, 2]], None),
        ("volts\n1,5\n2,25\n", [[1.5, 2.25]], None),
        ("1,0625\n2,5\n", [[1.0625, 2.5]], None),
        ("1,5\n7,-2\n3,4\n", [[1, 7, 3], [5, -2, 4]], None),
        ("0.5,1.5\n0.25,2.5\n0.75,3.5\n0.5", [[0.5, 0.25, 0.75], [1.5, 2.5, 3.5]], None),
        ("a;b\n\u22121,5;2e\u22121\n3;\u22124\n", [[-1.5, 3], [np.float32(0.2), -4]], None),
        ("a;b\n1,125;100\n2,250;200\n3;300\n1,375;100\n", [[1.125, 2.25, 3, 1.375], [100, 200, 300, 100]], None),
        pytest.param("title\n" * 1000 + "0.5,2\n" * 40, [[0.5] * 40, [2] * 40], None, id="1000 titles"),
        pytest.param("1" * 50_000 + "x,a\n0.5,2\n0.25,3\n", [[0.5, 0.25], [2, 3]], None, id="long digits"),
        ("1\n2\n3\n4\n5\n", [[1, 2, 3, 4, 5]], None),
        ("0,1\n0.5,0.75\n1,0.25\n1.5,0.5\n", [[1, 0.75, 0.25, 0.5]], 2),
        ("I,Q\n0,1\n0.5,0.75\n", [[1j, 0.5 + 0.75j]], None),
        ("Gain,10\n0.5,1.5\n0.25,2.5\nMean,0.375,\n", [[0.5, 0.25], [1.5, 2.5]], None),
        ("Sample rate,8\n12:00,0.5\n12:01,2\n12:02,1\n12:03,0\nTotal,3.5\n", [[0.5, 2, 1, 0]], 8),
        ("V1 (V),x100\n0.5,1.5\n0.25,2.5\n", [[0.5, 0.25], [1.5, 2.5]], None),
        ("Gain,2.5\n0,5.5\n0.5,7.5\n1,6.5\n1.5,5.5\n", [[5.5, 7.5, 6.5, 5.5]], 2),
        (",a,b\n0,0.5,1.5\n1,0.25,2.5\n", [[0.5, 0.25], [1.5, 2.5]], None),
        ("t,v\n0,5,,0.1\n0.5,7\n1,6\n1.5,5\n", [[5, 7, 6, 5]], 2),
        ("Version\t2\n***End***\nX\tV\n\t0.5\n\t1.5\n\t0.25\n\t1\n\t2\n", [[0.5, 1.5, 0.25, 1, 2]], None),
        ("12:00:00.001 -> 512\n12:00:00.003 -> 500\n", [[512, 500]], None),
        ("2.5e-01\n" * 30 + "2.5e-0", [[0.25] * 30], None),
        ("1,2\n0.5,1.5\n0.25,2.5\n", [[0.5, 0.25], [1.5, 2.5]], None),
        ("0\n0.5000000000000001\n0.25\n", [[0.5, 0.25]], None),
        ("0\n0.5\n0.25\n", [[0, 0.5, 0.25]], None),
        ("s1,s2\n0.25,1.5\n0.5,0.5\n", [[0.25, 0.5], [1.5, 0.5]], None),
        ("31.10.2026\nA0\n512\n500\nEND\n", [[512, 500]], None),
        ("a,b\n0.5,1,too high, by 2\n0.25,2\n0.5,3\n0.75,4\n", [[0.5, 0.25, 0.5, 0.75], [1, 2, 3, 4]], None),
    ],
)
def test_what_columns_mean(tmp_path, text, samples, rate):
    recording = read(tmp_path, text, iq=None if np.iscomplexobj(samples) else False)
    assert (recording.samples.tolist(), recording.sample_rate_hz) == (samples, rate)


@pytest.mark.parametrize(
    ("header", "rate"),
    [
        ("Time (msec),V", 2e3),
        ("TimeUs,V", 2e6),
        ("X,CH1\nSekunde,Volt", 2),
        ("X,CH1\nkHz,dBm", None),
        ("Sample Time (s),V", 2),
        ("Time (ms)  CH1 (V)", 2e3),
        ("Frequency (Hz),Power (dBm)", None),
        ("Sample Rate,2.5,GS/s\nA,B", 2.5e9),
        ("Sample Interval,2,ns\nA,B", 5e8),
        ("Time interval:,0.002uS\nA,B", 5e8),
        ("XInc,1e-9\nA,B", 1e9),
        ("Sampling Rate,500 MSamples/s\nA,B", 5e8),
        ("Sampling Rate,500,kSamples/sec\nA,B", 5e5),
        ("Sampling rate (MSa/s),2\nA,B", 2e6),
        ("SampleRateMHz,2\nA,B", 2e6),
        ("Sample rate = 2.5 gigasamples per second\nA,B", 2.5e9),
        ("Sample rate,2.4M\nA,B", 2.4e6),
        ("Sample rate,8000 Hz (nominal)\nA,B", 8e3),
        ("Sample rate,8000,Channels,2\nA,B", 8e3),
        ("Sample period,.5 milliseconds\nA,B", 2e3),
        ("TIME (\u039cS),V", 2e6),
        ("Time (min),V", pytest.approx(1 / 30)),
        ("Sample Interval,CH1:2.000000E-09\nCH1,CH2", 5e8),
        ("Sample rate CH2,8000\nCH1,CH2", 8e3),
        ("Sample rate,500 MSa/s (2 channels)\nCH1,CH2", 5e8),
        ("Sample rate,500,MSamples/s,fixed\nCH1,CH2", 5e8),
        ("Sample\u00a0rate,2 400 000\nCH1,CH2", 2.4e6),
        ("Sample rate,auto\nCH1,CH2", None),
        ("Sample rate,1/8000\nCH1,CH2", None),
        ("Sample rate: 48,000 Hz\nA,B", None),
        ('Sample rate,"250,000"\nA,B', None),
    ],
)
def test_units_of_times_and_rates(tmp_path, header, rate):
    rows = "\n0.0,5\n0.5,7\n1.0,6\n1.5,5\n2.0,1\n"
    assert read(tmp_path, header + (rows if "," in header else rows.replace(",", "  "))).sample_rate_hz == rate


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5\n2,25\n", "one number or two"),
        ("a,b\n0.1,1\n0.2,oops\n0.5,1\n0.3,2\n", "Line 3"),
        ("a,b,c\n0.1,,2\n0.2,3,2\n0.5,1,2\n0.3,2,2\n", "Line 2"),
        ("a,b,c\n" + "0.1,3,2\n" * 90 + "0.1,3,\n" * 50, "Column 3"),
        ("a,b\n0.1,1\n0.2,3\n0.5,1\n0.3,x\n", "Line 5"),
        ("t,b\nn/a,1\n0.2,3\n0.3,1\n0.4,2\n", "Line 2"),
        ("a\n0.1\nNaN\n0.3\n", "sample 1"),
        ("time,a\n0,1.0\n1,2\n2,1\n9,1\n", "not evenly spaced"),
        ("volts\n#DIV/0!\n0.1\n0.3\n", "Line 2"),
        ("t,b\n--,1\n0.2,3\n0.3,1\n0.4,2\n", "Line 2"),
        ('a,note\n0.1,ok\n0.2,"open\n0.5,ok\n0.3,ok\n', "Line 3 .* quote"),
        ("I;Q\n" + "339;12\n3.520;-7\n" * 4, "'3.520'.* thousands"),
        ("n,level\n" + '0,"1,234.50"\n1,"2,234.50"\n2,12.25\n' * 4, "thousands"),
        ("a,b\n" + "0.1,(0.5)\n0.2,(0.25)\n0.3,0.5\n" * 4, "plain numbers"),
        ("Ready\n512,498\n520,501\n", "one number or two"),
        ('v\n0.1\n0.7\n""\n0.3\n0.9\n', "Line 4"),
        ("I,Q\n" + "0.1,0.2\n" * 50 + ",0.5\n" * 25, "Column 1"),
        ("Sequence,Volt\n0,0.5\n1,0.25\n2,0.5\n7,0.75\n", "jumps after 2"),
        ("a,b,c\n0.1,0.2,ok0.3,0.4,ok\n" + "0.1,0.2,ok\n" * 4, "Line 2 .* more numbers"),
        ("a,b\nerror,0.5\n0.1,1.5\n0.2,2.5\n", "Line 2"),
        ("a,b\n0.1,1.5\n0.2,2.5\n0.1,1.5\n0.3,x", "Line 5"),
        ("a,b\n0.1,1.5\n0.2,2.5\n0.1,1.5\n0.3,\n", "Line 5"),
        ("a,b\n0.1,1.5\n0.2,2,5\n" + "0.1,1.5\n" * 4, "Line 3 .* more numbers"),
        ("0,1\n5,-2\n3,4\n", "number the columns or be a row"),
        pytest.param(("0.5," * 19 + "1\n") * 4 + "0.5,0.5", "Line 5", id="a channel cut short"),
        pytest.param("a,b\n\n" + "0.5,1.5\n" * 20_000 + "0.5,\n" + "0.5,1.5\n" * 50, "Line 20003 ", id="far down"),
        ("Sampling Rate,500 MBlips/s\na,b\n0.5,1\n0.25,2\n", "unknown unit, '500 MBlips/s'"),
        ("Sampling Rate,500,samples/min\na,b\n0.5,1\n0.25,2\n", "unknown unit"),
        ("Sampling Rate,5 samples per minute\na,b\n0.5,1\n0.25,2\n", "unknown unit"),
        ("Sample interval [ticks],5\na,b\n0.5,1\n0.25,2\n", "unknown unit"),
        ("\u0412\u0440\u0435\u043c\u044f (\u043c\u0441),a\n0,0.5\n2,0.25\n4,0.5\n6,1\n", "unknown unit"),
        ("Time (ticks),a\n0,0.5\n2,0.25\n4,0.5\n", "unknown unit"),
        ("Sample rate,-8000\na,b\n0.5,1\n0.25,2\n", "cannot be -8000"),
        ("a,b\n1 V,2 V\n", "plain numbers"),
        ("t,a,b\n0,1 V,2\n1,3 V,2\n2,1 V,3\n", "move the units"),
    ],
)
def test_ambiguity_and_damage_are_named(tmp_path, text, cause):
    with pytest.raises(drsn.InputError, match=cause):
        read(tmp_path, text).samples  # noqa: B018


def test_a_given_rate_replaces_one_in_an_unknown_unit(tmp_path):
    assert read(tmp_path, "Sampling Rate,5 blips\na,b\n0.5,1\n0.25,2\n", sample_rate_hz=8).sample_rate_hz == 8


@pytest.mark.parametrize("header", ["", "0,1\n", "Var1,Var2\n", "A capture\n"])
@pytest.mark.parametrize("second", [np.sin, np.cos], ids=["quadrature", "copy"])
def test_two_unnamed_columns_are_read_as_an_array_is(tmp_path, header, second):
    pairs = np.column_stack([np.cos(-np.arange(0.5, 99)), second(-np.arange(0.5, 99))])
    np.save(tmp_path / "a.npy", pairs)
    recording = read(tmp_path, header + "".join(f"{i},{q}\n" for i, q in pairs))
    np.testing.assert_array_equal(recording.samples, drsn.read_recording(tmp_path / "a.npy").samples)
    assert recording.is_complex == (second is np.sin)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_text_with_a_byte_order_mark(tmp_path, encoding):
    (tmp_path / "a.txt").write_bytes("\ufeffTime (\u00b5s)\tI\tQ\r\n0\t1\t2\r\n0,5\t3\t-4\r\n".encode(encoding))
    recording = drsn.read_recording(tmp_path / "a.txt")
    assert (recording.samples.tolist(), recording.sample_rate_hz) == ([[1 + 2j, 3 - 4j]], 2e6)


KEYSIGHT = """InputZoom;TRUE
InputCenter;915000000.000000000
InputRange;2.000000000
XStart;0.000000000
XDelta;3.125E-08
XDomain;2
XUnit;Sec
FreqValidMin;910000000.000000000
TimeString;Sat Sep 12 10:32:05 2026
Y
"""
ROHDE_SCHWARZ = """saved by Rohde & Schwarz MOSAIK DataImportExport;
DataImportExport_MandatoryData;
DateTime;2026-08-05T10:59:55
Format;complex
NumberOfChannels;1
Ch1_ChannelName;IQ Analyzer
Ch1_Samples;12
Ch1_Clock[Hz];3.2000000E+007
Ch1_CenterFrequency[Hz];9.1500000E+008
DataImportExport_OptionalData;
Ch1_AttenuMech[dB];10
DataImportExport_EndHeaderSection;
IQ Analyzer_I;IQ Analyzer_Q
"""


@pytest.mark.parametrize("header", [KEYSIGHT, KEYSIGHT.replace("\nY\n", "\nY; ;remark\n"), ROHDE_SCHWARZ], ids=len)
@pytest.mark.parametrize(("separator", "point"), [(",", "."), ("\t", "."), (";", "."), (";", ",")])
def test_signal_analysers_give_iq_with_its_rate_and_centre(tmp_path, header, separator, point):
    text = header + "".join(f"{i:.7E};{q:.7E}\n" for i, q in VALUES.T)
    recording = read(tmp_path, text.replace(".", point).replace(";", separator))
    np.testing.assert_allclose(recording.samples, [VALUES[0] + 1j * VALUES[1]], rtol=1e-6)
    assert (recording.sample_rate_hz, recording.centre_frequency_hz) == (32e6, 915e6)
