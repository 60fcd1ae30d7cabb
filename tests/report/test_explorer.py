import dataclasses
import json
import os
import re
import shutil

import numpy as np
import pytest
from pulse_lists import Radar, pulse_list

import drsn_jax as drsn
from drsn_jax.analysis.emitters.emitter import assign_emitters, describe_emitters
from drsn_jax.analysis.fitting.fit import Evidence
from drsn_jax.report import overview as overviews
from drsn_jax.report.explorer.page import explorer_page
from drsn_jax.report.recording_figure import boxed_spectrogram
from drsn_jax.report.signal_tables import busiest_first

MARKUP = '</script><img src=x onerror="document.title=1"><!--$x^$'
LENGTH = 2**21


def gathered(recording, block=10**9):
    overview = overviews.Overview(recording)
    for start in range(0, recording.length, block):
        overview.add(recording.read(start, start + block))
    return overview


@pytest.mark.parametrize("is_complex", [True, False])
def test_a_short_pulse_shows_in_its_place_whatever_the_blocks(monkeypatch, is_complex):
    monkeypatch.setattr(overviews, "MAX_COLUMNS", 64)
    x = np.random.default_rng(0).normal(0, 0.01, 200_000) + 0j
    x[150_000:150_400] += np.exp(2j * np.pi * 0.2 * np.arange(400))
    whole = dataclasses.replace(drsn.Recording.of(x if is_complex else x.real, 1e6), centre_frequency_hz=1e8)
    for part in (whole, drsn.select(whole, start=5000, band=(100.15e6, 100.3e6))):
        overview = gathered(part, 777)
        (image,), (start, stop, low, high) = overview.brightness(), overview.extent
        np.testing.assert_allclose(image, gathered(part).brightness()[0], atol=1e-3)
        row, column = (np.array(np.unravel_index(image.argmax(), image.shape)) + 0.5) / image.shape
        assert start + column * (stop - start) == pytest.approx(0.1502, abs=0.004)
        assert low + row * (high - low) == pytest.approx(100.2e6, abs=1000)


def scene(interval):
    """Three radars, of which the last has markup for a name, over a spectrogram of noise."""
    radars = [
        Radar((interval,), duration=200, carriers=(0.3,), missed=0),
        Radar((0.9 * interval, 1.3 * interval), duration=100, carriers=(-0.1,), missed=0),
        Radar((200_000,), duration=30_000, carriers=(-0.35,), missed=0, label="cw", snr_db=25),
    ]
    signals, truth = pulse_list(np.random.default_rng(0), radars, LENGTH)
    sweep = np.linspace(-0.01, 0.01, 200)
    evidence = Evidence(1j ** np.arange(64), "frequency", 0, 2, sweep, sweep)
    for at in np.flatnonzero(truth == 2):
        signals[at] = dataclasses.replace(signals[at], label=MARKUP, probabilities={MARKUP: 1.0})
    signals = assign_emitters(dataclasses.replace(signal, evidence=evidence) for signal in signals)
    recording = drsn.Recording.of(np.random.default_rng(0).normal(size=2 * LENGTH).view(complex), name=MARKUP)
    return gathered(recording), signals, describe_emitters(signals)


def test_names_stay_text_and_each_emitter_has_a_colour():
    overview, signals, emitters = scene(20_000)
    page = explorer_page(overview, signals, emitters)
    assert "<img src=x" not in page
    data = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert [each["label"] for each in data["signals"]] == [signal.label for signal in signals]
    colours = boxed_spectrogram(overview, signals, emitters).axes[0].collections[0].get_edgecolor()
    pairs = {(signal.emitter, *colour) for signal, colour in zip(signals, colours, strict=True)}
    assert len(pairs) == len(np.unique(colours, axis=0)) == len(emitters)


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*flags.split(), "disable-sync", "disable-dev-shm-usage", *["no-sandbox"] * is_root]:
        options.add_argument(f"--{flag}")
    options.add_argument("--window-size=1500,1100")
    options.add_argument(f"--user-data-dir={tmp_path / 'profile'}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.mark.slow
def test_a_page_of_ten_thousand_signals_in_a_browser(browser, tmp_path):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
    from selenium.webdriver.support.wait import WebDriverWait

    def find(selector):
        return browser.find_elements("css selector", selector)

    def wait_for(condition):
        return WebDriverWait(browser, 60, 0.1).until(lambda _: condition())

    def times():
        return browser.execute_script("return document.getElementById('spectrogram').layout.xaxis.range")

    overview, signals, emitters = scene(390)
    assert len(signals) > 10_000
    (tmp_path / "page.html").write_text(explorer_page(overview, signals, emitters), "utf-8")
    browser.get((tmp_path / "page.html").as_uri())
    wait_for(lambda: find("body[data-ready]"))
    assert len(find("#signals tbody tr")) == 100

    # A click on a box chooses its signal and its emitter.
    (plot,), target = find("#spectrogram .nsewdrag"), [signal for signal in signals if signal.label == MARKUP][3]
    x, y = ((target.start + target.stop) / 2 / LENGTH - 0.5) * plot.size["width"], 0.35 * plot.size["height"]
    ActionChains(browser).move_to_element_with_offset(plot, int(x), int(y)).click().perform()
    assert wait_for(lambda: find("#signal-evidence h2"))[0].text == f"Signal {signals.index(target) + 1}: {MARKUP}"
    titles = [each.get_attribute("textContent").split()[0] for each in find("aside h3")]
    assert titles == ["Frequency", "Constellation", "Intervals", "Carrier", "SNR"]
    assert len(find("#signal-evidence .point")) == 64

    # The wheel zooms, and a drag pans without choosing anything else.
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(plot), 0, -400).perform()
    wait_for(lambda: np.ptp(times()) < 0.99 * LENGTH)
    before, chosen = times(), find("#signal-evidence h2")[0].text
    ActionChains(browser).move_to_element_with_offset(plot, 0, int(y)).click_and_hold().move_by_offset(
        -50, 0
    ).move_by_offset(-50, 0).release().perform()
    wait_for(lambda: times()[0] > before[0])
    assert find("#signal-evidence h2")[0].text == chosen

    # An emitter's row lists its signals, and a signal's row zooms to it.
    staggered = next(emitter for emitter in emitters if emitter.pattern == "staggered")
    find("#emitters tbody tr")[busiest_first(emitters).index(staggered)].click()
    assert find("#signals h2")[0].text == f"Signals of emitter {staggered.emitter}"
    assert len(find("#emitter-evidence .shapelayer path")) == 2
    find("#signals tbody tr.chosen")[0].click()
    wait_for(lambda: np.ptp(times()) < 1000)
    find("#show-all")[0].click()
    wait_for(lambda: np.ptp(times()) > 0.99 * LENGTH)

    assert browser.title == find("h1")[0].text == f"Signals in {MARKUP}"
    assert not find("img")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
