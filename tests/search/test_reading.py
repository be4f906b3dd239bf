"""Each instrument's layout, on files made here: the right wavelengths, fluxes, errors and bad pixels."""

import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import Table

from skyjury import InputError, Search
from skyjury.io.spectra import count_spectra, is_spectrum, read_all_spectra, read_spectra

WAVE = np.linspace(4000, 4990, 100)
FLUX = 2 + np.sin(np.arange(100.0))
ERROR = np.full(100, 0.5)
BAD = np.arange(100) % 10 == 3
LINEAR = {"CRVAL1": 4000.0, "CRPIX1": 1, "CDELT1": 10.0}
AS_FNU = (FLUX * u.Unit("erg/(s cm2 AA)")).to(u.Jy, u.spectral_density(WAVE * u.AA))


def image(data, name=None, kind=fits.ImageHDU, **cards):
    return kind(data, fits.Header({key.replace("__", "-"): value for key, value in cards.items()}), name=name)


def primary(data=None, **cards):
    return fits.PrimaryHDU(data, image(None, **cards).header[5:])


def table(columns, name=None, **cards):
    hdu = fits.table_to_hdu(Table(columns))
    hdu.header.update(cards | ({"EXTNAME": name} if name else {}))
    return hdu


@pytest.fixture
def saved(tmp_path):
    def save(*hdus, name="a.fits"):
        first = [] if isinstance(hdus[0], fits.PrimaryHDU) else [primary()]
        fits.HDUList([*first, *hdus]).writeto(tmp_path / name)
        return tmp_path / name

    return save


def _multispec(*starts):
    text = "wtype=multispec " + " ".join(
        f'spec{n} = "{n} {n} 0 {start}. 10. 60 0. 1. 9."' for n, start in enumerate(starts, 1)
    )
    cards = {f"WAT2_{n + 1:03}": text[68 * n : 68 * n + 68] for n in range(-(-len(text) // 68))}
    return cards | {"CTYPE1": "MULTISPE", "WAT1_001": "wtype=multispec units=angstroms", "WCSDIM": 3}


def _arm(name, pixels):
    columns = {"FLUX": [FLUX[pixels]], "IVAR": [ERROR[pixels] ** -2], "WAVELENGTH": [WAVE[pixels]]}
    return table(columns | {"PIXMASK": [BAD[pixels].astype("i2")]}, name)


def _rows(*names):
    return {f"ROW{n}": name for n, name in enumerate(names, 1)}


def _six_df(pixels=slice(None)):
    """The rows and cards of one of 6dFGS's spectra."""
    cards = {"OBSRA": 1.0, "OBSDEC": 2.0, "Z": 0.1, "Z_HELIO": 0.1, "QUALITY": 4, "CUNIT1": "Angstroms"}
    return np.array([FLUX, ERROR**2, FLUX * 9])[:, pixels], cards | LINEAR | {"CRVAL1": WAVE[pixels][0]}


WCS = LINEAR | {"CTYPE1": "Wavelength", "CUNIT1": "Angstrom"}
OZDES = WCS | {"BUNIT": "10^-16 erg/s/cm^2/Angstrom"}
ONE_SPECTRUM = {
    "GAMA, errors": lambda: [
        primary(
            np.array([FLUX * 1e17, ERROR * 1e17, FLUX * 5, ERROR * 5, FLUX * 9]),
            **WCS | _rows("Spectrum", "Error", "Spectrum_nocalib", "Error_nocalib", "Sky"),
            ORIGIN="GAMA",
            GAMANAME="J1",
        )
    ],
    "GALAH, errors": lambda: [
        primary(FLUX, ORIGIN="GALAH", **LINEAR),
        *(image(values, **LINEAR) for values in (ERROR / FLUX, FLUX * 5, ERROR / FLUX, FLUX / 2)),
    ],
    "OzDES, errors": lambda: [
        primary(FLUX * 1e16, REFERENC="ozdes", **OZDES),
        *(image(values, **OZDES) for values in (ERROR**2 * 1e32, 0 * FLUX, FLUX * 5, ERROR, 0 * FLUX)),
    ],
    "WiggleZ, errors": lambda: [
        primary(FLUX, REFCODE="2018MNRAS.474.4151D", BUNIT="count", **WCS),
        image(ERROR**2, "VARIANCE", BUNIT="count", **WCS),
    ],
    "6dFGS, errors": lambda: [
        primary(np.ones((4, 4))),
        *(image(np.ones((4, 4)), name) for name in ("UKST_R", "2MASS_J", "2MASS_H", "2MASS_K")),
        *(
            image(_six_df(part)[0], f"SPECTRUM {arm}", **_six_df(part)[1])
            for arm, part in (("V", slice(60)), ("R", slice(40, None)), ("VR", slice(None)))
        ),
    ],
    "6dFGS split, errors": lambda: [primary(_six_df()[0], **_six_df()[1])],
    "2SLAQ": lambda: [
        primary(np.array([[FLUX], [FLUX * 9]]), MSTITLE="2dF-SDSS LRG/QSO survey", CD1_1=10.0, **LINEAR)
    ],
    "nanometer": lambda: [primary(FLUX, CRVAL1=400.0, CDELT1=1.0, CUNIT1="nanometer", CTYPE1="LINEAR")],
    "IRAF's unit": lambda: [primary(FLUX, CRVAL1=400.0, CD1_1=1.0, WAT1_001="wtype=linear units=nanometers")],
    "F_nu image": lambda: [primary(AS_FNU.value, BUNIT="Jy", **LINEAR)],
    "frequency": lambda: [table({"freq": (WAVE * u.AA).to(u.GHz, u.spectral()), "flux": AS_FNU.to(u.mJy)})],
    "AB magnitudes": lambda: [table({"wave": WAVE, "flux": AS_FNU.to(u.ABmag).value}, TUNIT2="ABmag")],
    "photons": lambda: [table({"wave": WAVE, "flux": FLUX * WAVE / 1.98644586e-8}, TUNIT2="photons/s/cm2/A")],
    "bands, errors": lambda: [
        primary(np.array([[FLUX], [FLUX + 1], [ERROR]]), BANDID1="spectrum", BANDID3="sigma - fit", **LINEAR)
    ],
    "echelle": lambda: [primary(np.array([[FLUX[:60], FLUX[40:]]]), BANDID1="a", **_multispec(4000, 4400))],
    "extensions, errors, bad": lambda: [
        image(FLUX, "FLUX"),
        image(FLUX * 9, "SKY"),
        image(ERROR**2, "VAR"),
        image(BAD.astype("i2"), "DQ"),
        image(WAVE / 1e4, "WAVE", BUNIT="micron"),
    ],
    "Spextool, errors": lambda: [primary(np.array([WAVE / 1e4, FLUX, ERROR]), XUNITS="Microns")],
    "2dFGRS, errors": lambda: [
        primary(np.ones((4, 4)), IMAGE="SKYCHART"),
        image(np.array([FLUX, ERROR**2, FLUX * 9]), "SPECTRUM", **LINEAR),
    ],
    "LAMOST arms, errors, bad": lambda: [
        primary(TELESCOP="LAMOST"),
        _arm("COADD_B", slice(50)),
        _arm("COADD_R", slice(50, None)),
        _arm("B-83", slice(50)),
    ],
    "an empty extension, errors, bad": lambda: [table({"wave": [], "flux": []}), _arm("APOGEE", slice(None))],
    "COS, bad": lambda: [
        table(
            {"SEGMENT": ["A", "B"]}
            | {"WAVELENGTH": [WAVE[40:], WAVE[:60]], "FLUX": [FLUX[40:], FLUX[:60]]}
            | {"DQ": np.full((2, 60), 4) + np.arange(60) % 2, "DQ_WGT": 1.0 * ~np.array([BAD[40:], BAD[:60]])}
        )
    ],
    "arms end to end": lambda: [
        table({"wave": np.r_[WAVE[:80], WAVE[70:]], "flux": np.r_[FLUX[:80], FLUX[70:]]})
    ],
    "JWST, bad": lambda: [
        primary(TELESCOP="JWST"),
        table(
            {
                "WAVELENGTH": (WAVE * u.AA).to(u.um),
                "FLUX": AS_FNU,
                "DQ": np.uint32(BAD + np.arange(100) % 2 * 4),
            }
        ),
    ],
    "Euclid, errors, bad": lambda: [
        table({"WAVELENGTH": WAVE, "SIGNAL": FLUX, "VAR": ERROR**2, "MASK": np.where(BAD, 64, [0, 2] * 50)})
    ],
    "PypeIt's OneSpec, bad": lambda: [
        primary(DMODCLS="OneSpec"),
        table({"wave": WAVE, "flux": FLUX, "mask": 1 * ~BAD}),
    ],
    "PypeIt's spec1d, errors, bad": lambda: [
        table({"OPT_WAVE": WAVE, "OPT_FLAM": FLUX, "OPT_FLAM_IVAR": ERROR**-2, "OPT_MASK": ~BAD}, "SPAT0100")
    ],
    "a logical mask, errors, bad": lambda: [
        table({"wave": WAVE, "flux": FLUX, "uncertainty": ERROR, "mask": BAD})
    ],
}


@pytest.mark.parametrize("layout", ONE_SPECTRUM)
def test_every_layout_gives_the_same_spectrum(saved, layout):
    (read,) = read_all_spectra(saved(*ONE_SPECTRUM[layout]()))
    np.testing.assert_allclose(read.wavelength, WAVE)
    np.testing.assert_allclose(read.flux, [np.where(BAD & ("bad" in layout), np.nan, FLUX)], rtol=1e-5)
    assert read.about["id"] == ["a"]
    assert np.nanmedian(read.error) == pytest.approx(0.5) if "errors" in layout else read.error is None


def test_what_is_not_read_is_named(saved):
    assert "SKY" in read_spectra(saved(*ONE_SPECTRUM["extensions, errors, bad"]())).notes[0]
    odd = saved(table({"wave": WAVE, "flux": FLUX}, TUNIT2="furlongs"), name="b.fits")
    assert "'furlongs' is not understood" in read_spectra(odd).notes[0]


@pytest.mark.parametrize(
    ("cards", "last"),
    [
        ({"CTYPE1": "WAVE-F2W", "CUNIT1": "Angstrom"} | LINEAR, 4000 / (1 - 990 / 4000)),
        ({"CTYPE1": "WAVE-LOG", "CUNIT1": "Angstroms"} | LINEAR, 4000 * np.exp(990 / 4000)),
        ({"CTYPE1": "WAVN", "CUNIT1": "cm-1"} | LINEAR, 1e8 / 4000),
        ({"CRVAL1": 3.6, "CDELT1": 1e-3, "DC__FLAG": 1}, 10**3.699),
    ],
)
def test_axes_that_are_not_linear_in_wavelength(saved, cards, last):
    assert read_spectra(saved(primary(FLUX, **cards))).wavelength[-1] == pytest.approx(last)


def test_apogee_gives_the_combined_spectrum_and_keeps_its_warnings(saved):
    axis = {"CRVAL1": 4.179, "CDELT1": 1e-4, "CTYPE1": "LOG-LINEAR"}
    rows = (FLUX, ERROR, np.where(BAD, 1, np.arange(100) % 2 << 12).astype("i2"))
    read = read_spectra(saved(primary(RA=10.0, DEC=20.0), *(image(np.tile(r, (6, 1)), **axis) for r in rows)))
    assert (np.isnan(read.flux) == [BAD]).all() and read.error[0, 0] == 0.5 and read.about["ra"] == [10]
    assert read.wavelength[0] == pytest.approx(15100.8, abs=0.1)


def test_each_object_of_a_file_is_read_on_its_own_axis(saved):
    sources = [table({"WAVELENGTH": WAVE + 50 * n, "FLUX": FLUX * n}, SOURCEID=7 * n) for n in (1, 2, 3)]
    path = saved(primary(TARG_RA=1.0, TARG_DEC=2.0), *sources)
    second, third = read_all_spectra(path, np.array([1, 2]))
    assert count_spectra(path) == 3 and (second.wavelength[0], third.flux[0, 0]) == (4100, 6)
    assert third.about == {"id": ["a:21"]}  # the field's position is no object's
    assert list(Search(members=["kernel"]).rank(path, [0])["id"]) in (["a:14", "a:21"], ["a:21", "a:14"])


def test_rows_of_spectra(saved):
    assert len(read_spectra(saved(primary(np.tile(FLUX, (4, 1)), APNUM1="1 1", **LINEAR)))) == 4
    ids = np.uint64(2**62 + np.arange(3))
    rows = table({"ID": ids, "WAVE": [WAVE] * 3, "FLUX": [FLUX] * 3})
    assert (read_spectra(saved(rows, name="b.fits")).about["id"] == ids).all()
    long = table({"id": np.repeat(ids, 100), "wave": np.tile(WAVE, 3), "flux": np.tile(FLUX, 3)})
    assert (read_spectra(saved(long, name="c.fits")).about["id"] == ids).all()
    cells = np.fromiter([np.ones(343)] * 2, object)
    gaia = table({"source_id": [6, 4], "solution_id": [0, 0], "flux": cells, "flux_error": cells})
    read = read_spectra(saved(gaia, name="d.fits"))
    assert list(read.about["id"]) == [6, 4] and list(read.wavelength[[0, -1]]) == [3360, 10200]


def test_a_row_per_pixel_in_any_order(saved):
    ids, flux = np.tile(["b", "a"], 100), np.c_[FLUX, 2 * FLUX].ravel()
    columns = {"id": [*ids, "c"], "wave": [*np.repeat(WAVE, 2), 5000], "flux": [*flux, 1]}
    (read,) = read_all_spectra(saved(table(columns)))
    np.testing.assert_allclose(read.flux, [FLUX, 2 * FLUX], rtol=1e-6)
    assert list(read.about["id"]) == ["b", "a"] and "single row" in read.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wave,flux\n4000,1\n4010,#DIV/0!\n4020,3\n", "a.csv.*#DIV/0!"),
        ("x,y\n4000,1\n4010,2\n4020,3\n", "a.csv.*has x, y"),
    ],
)
def test_text_that_is_refused_is_named_with_its_fault(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_spectra(tmp_path / "a.csv")


@pytest.mark.parametrize("fibres", [5, 8])
def test_an_sdss_plate_gives_each_fibre(saved, fibres):
    flux, bits = np.float32(np.outer(np.arange(fibres) + 1, FLUX)), np.tile(4 + BAD * 2**24, (fibres, 1))
    plugs = {
        "RA": np.arange(fibres) + 0.5,
        "DEC": np.zeros(fibres),
        "OBJTYPE": ["SKY", *["QSO"] * (fibres - 1)],
    }
    path = saved(
        primary(flux, TELESCOP="SDSS 2.5-M", COEFF0=3.6, COEFF1=1e-4, RA=9.0, DEC=9.0),
        image(np.full_like(flux, 4), "IVAR"),
        image(bits.astype("i4"), "ANDMASK"),
        image(np.full(flux.shape, 2**24, "i4"), "ORMASK"),
        image(flux * 0, "WAVEDISP"),
        table(plugs, "PLUGMAP"),
        image(flux * 9, "SKY"),
        name="spPlate-266-51630.fits",
    )
    read = read_spectra(path)
    np.testing.assert_array_equal(read.flux, np.where(BAD, np.nan, flux))
    np.testing.assert_allclose(read.wavelength[[0, -1]], [10**3.6, 10**3.6099])
    assert [read.about[name][1] for name in ("id", "ra", "objtype")] == ["spPlate-266-51630:2", 1.5, "QSO"]
    assert read.error[0, 0] == 0.5 and "sky" in read.notes[0]
    assert len(Search(members=["kernel"]).rank(path, [1], where="objtype != 'SKY'")) == fibres - 2


def test_manga_gives_each_fibre_on_its_logarithmic_axis(saved):
    axis = {"CTYPE1": "WAVE-LOG", "CUNIT1": "Angstrom", "CRVAL1": 4000.0, "CRPIX1": 1, "CD1_1": 10.0}
    flux, wave = np.outer(np.arange(6) + 1, FLUX), 4000 * np.exp(np.arange(100) / 400)
    hdus = [image(flux, "FLUX", INSTRUME="MaNGA", **axis), image(np.full_like(flux, 4), "IVAR")]
    hdus += [image(np.tile(BAD, (6, 1)).astype("i4"), "MASK"), image(wave, "WAVE")]
    read = read_spectra(saved(primary(TELESCOP="SDSS 2.5-M"), *hdus))
    np.testing.assert_allclose(read.flux * 1e17, np.where(BAD, np.nan, flux), rtol=1e-5)
    np.testing.assert_allclose(read.wavelength, wave)
    assert read.error[0, 0] * 1e17 == pytest.approx(0.5)


def test_aaomega_gives_the_fibres_of_its_programme(saved):
    fibres = {"NAME": ["p", "sky", "dead", "q"], "TYPE": [*"PSNP"], "RA": np.radians([1, 2, 3, 4.0])}
    fibres |= {"COMMENT": ["none"] * 4}
    fibres |= dict.fromkeys(
        ["DEC", "MAGNITUDE", "PIVOT", "PID", "X", "Y", "XERR", "YERR", "THETA", "RETRACTOR"], np.zeros(4)
    )
    flux, field = np.outer([1, 9, 0, 2], FLUX), {"OBJECT": "field", "MEANRA": 2.0, "MEANDEC": 0.0}
    hdus = [primary(flux, INSTRUME="AAOMEGA-2dF", **LINEAR | field), image(flux * 0 + 0.25, "VARIANCE")]
    (read,) = read_all_spectra(saved(*hdus, table(fibres, "FIBRES"), table({"A": [1]}, "REDUCTION_ARGS")))
    np.testing.assert_allclose(read.flux, [FLUX, 2 * FLUX], rtol=1e-6)
    assert list(read.about["object"]) == ["p", "q"] and read.about["ra"] == pytest.approx([1, 4])
    assert read.error[0, 0] == 0.5 and "sky" in read.notes[0]


@pytest.mark.parametrize(
    ("hdu", "remedy"),
    [
        (lambda: primary(FLUX, CRVAL1=1.0, CDELT1=1.0, CTYPE1="PIXEL"), "give CRVAL1"),
        (lambda: primary(FLUX, CRVAL1=1.0, CDELT1=1.0, CTYPE1="LINEAR"), "in pixels"),
        (lambda: primary(np.tile(FLUX, (3, 1)), **LINEAR), "ROW1"),
        (lambda: primary(np.ones((3, 3, 100)), **LINEAR), "cube"),
        (lambda: table({"wave": WAVE * u.km / u.s, "flux": FLUX}), "no unit of wavelength"),
        (lambda: table({"wave": WAVE, "flux": FLUX * u.mag}), "ABmag"),
    ],
)
def test_a_layout_that_says_too_little_is_refused_with_a_remedy(saved, hdu, remedy):
    path = saved(hdu())
    assert is_spectrum(path)
    with pytest.raises(InputError, match=f"a.fits.*{remedy}"):
        Search().rank(path, [0])


def test_a_catalogue_with_a_flux_and_a_frequency_is_no_spectrum(saved):
    assert not is_spectrum(saved(table({"freq": FLUX, "flux": WAVE})))


@pytest.mark.parametrize("layout", ["spec", "spSpec"])
def test_sdss_masks_bit_by_bit(saved, layout):
    bits = np.where(np.arange(100) < 31, 1 << np.arange(100) % 31, 0).astype("i4")
    if layout == "spec":
        hdu = table({"flux": FLUX, "loglam": np.log10(WAVE), "ivar": ERROR, "and_mask": bits})
    else:
        hdu = primary(np.float32([FLUX, FLUX, ERROR, bits]), COEFF0=3.6, COEFF1=1e-4, ARRAY3="ERROR")
    assert np.flatnonzero(np.isnan(read_spectra(saved(hdu)).flux)).tolist() == [18, 22, 23, 24, 25]


def test_desi_with_compressed_masks_and_redrocks_redshifts(saved, tmp_path):
    def fit(*redshifts):
        return table({"TARGETID": [4, 3, 2, 1], "Z": redshifts, "SPECTYPE": ["QSO"] * 4}, "REDSHIFTS")

    hdus = [table({"TARGETID": [1, 2, 3, 4, 5]}, "FIBERMAP"), image(WAVE, "B_WAVELENGTH")]
    hdus += [image(np.tile(FLUX, (5, 1)), f"B_{part}") for part in ("FLUX", "IVAR")]
    hdus.append(image(np.tile(BAD, (5, 1)).astype("u4"), "B_MASK", fits.CompImageHDU))
    coadd, redrock = (
        saved(*hdus, name="coadd-1.fits"),
        saved(fit(0.04, 0.03, 0.02, 0.01), name="redrock-1.fits"),
    )
    read = read_spectra(coadd)
    assert (np.isnan(read.flux) == BAD).all()
    np.testing.assert_array_equal(read.about["redshift"], [0.01, 0.02, 0.03, 0.04, np.nan])
    search = Search(rest_frame=True, members=["kernel"])
    assert len(search.rank(tmp_path, [0])) == 4 and not search.skipped_
    search.rank(coadd, [0])
    redrock.unlink()
    saved(fit(0.01, 0.01, 0.01, 0.01), name=redrock.name)
    assert search.rank(coadd, [0], keep=["redshift"], top=1)["redshift"][0] == 0.01


def test_the_fast_readers_equal_astropy_on_real_files(data):
    for name in ("sdss_lite", "sdss_full", "sdss_dr7", "lamost_table", "lamost_image"):
        for path in (data / "formats" / "spectra" / name).iterdir():
            stored = fits.getdata(path)
            flux = stored["flux"].ravel() if stored.dtype.names else stored[0]
            good = np.isfinite((read := read_spectra(path)).flux[0])
            assert good.mean() > 0.9 and (read.flux[0, good] == flux[good]).all()
    assert np.isnan(read_spectra(data / "cases/spectra/spec-0411-quasar.fits").flux).sum() == 37


def test_examples_in_jansky_and_an_archive_on_any_scale_give_the_same_list(survey, archive, tmp_path):
    rows = np.flatnonzero(survey["kind"] == "DZ")[:4]
    search, wavelength = Search(members=["kernel"]), survey["wavelength"] * u.AA
    expected = search.rank(archive, rows, top=10)["row"]
    for row in rows:
        flux = (survey["flux"][row] * u.Unit("erg/(s cm2 AA)")).to(u.Jy, u.spectral_density(wavelength))
        error = flux * survey["error"][row] / survey["flux"][row]
        Table({"wavelength": wavelength, "flux": flux, "error": error}).write(tmp_path / f"{row}.ecsv")
    assert (search.rank(archive, tmp_path, top=10)["row"] == expected).all()
    for factor in (1e40, 1e-45):
        scaled = {name: survey[name].astype(float) * factor for name in ("flux", "error")}
        np.savez(tmp_path / "scaled.npz", **survey | scaled)
        assert (search.rank(tmp_path / "scaled.npz", rows, top=10)["row"] == expected).all()
