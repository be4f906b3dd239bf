"""Surveys' own conventions, the general rule beyond them, filters, and other names at prediction."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skyjury.errors import InputError
from skyjury.features.aliases import find_aliases
from skyjury.features.bands import magnitude_columns, photometric_columns
from skyjury.features.colours import choose_colours
from skyjury.features.filters import MOST_POINTS, find_filter, named_filter
from skyjury.features.instruments import INSTRUMENTS
from skyjury.features.magnitudes import POGSON
from skyjury.features.photometry import choose_photometry
from skyjury.features.surveys import SURVEYS
from skyjury.features.tabular import choose_features
from skyjury.io.catalog import open_catalog

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 120
BASE = np.random.default_rng(0).uniform(18, 23, ROWS)


def catalogue(bands, value, error=None, *, flux=False, unit=None, **more):
    """Magnitudes, or fluxes in microjansky, with errors that behave as a survey's do."""
    rng, columns = np.random.default_rng(1), {}
    for band in bands.split():
        magnitude = BASE + rng.normal(0, 0.2, ROWS)
        columns[value.format(band)] = 10 ** (0.4 * (23.9 - magnitude)) if flux else magnitude
        if error:
            columns[error.format(band)] = np.full(ROWS, 0.1) if flux else 0.2 * 10 ** (0.4 * (magnitude - 23))
    fields = [pa.field(name, pa.float64(), metadata={"unit": unit} if unit else None) for name in columns]
    return joined(pa.table(columns, pa.schema(fields)), pa.table(more))


def joined(*tables):
    fields = [field for table in tables for field in table.schema]
    return pa.table([column for table in tables for column in table.columns], schema=pa.schema(fields))


def curves(photometry):
    return [band.filter and band.filter.name for band in photometry.bands]


def pairs(photometry):
    return {band.column: band.error for band in photometry.bands}


@pytest.mark.parametrize(
    ("bands", "value", "error", "flux", "middle"),
    [
        ("g_ext_decam vis y", "flux_{}_2fwhm_aper", "fluxerr_{}_2fwhm_aper", True, "Euclid-VIS"),
        ("g_ext_jpcam z_ext_hsc j", "FLUX_{}_TEMPLFIT", "FLUXERR_{}_TEMPLFIT", True, "hsc2017-z"),
        ("B ip zpp", "{}_MAG_APER3", "{}_MAGERR_APER3", False, "subaru_suprimecam_ip"),
        ("SC_IB427 HSC_i UVISTA_Ks", "{}_FLUX_APER2", "{}_FLUXERR_APER2", True, "hsc2017-i"),
        ("CTIO_U ISAAC_KS IRAC_CH1_SEDS", "{}_FLUX", "{}_FLUXERR", True, "vlt_isaac_Ks"),
        ("G UVISTA_J IRAC1", "f_{}", "e_{}", True, "vista_vircam_J"),
        ("F435W F090W F444W", "{}_CIRC1", "{}_CIRC1_e", True, "jwst_f090w"),
        ("F435W F090W F444W", "{}_KRON", "{}_KRON_ei", True, "jwst_f090w"),
        ("f115w f444w f470n", "{}_mag", "{}_mag_err", False, "jwst_f444w"),
        ("f062 f129 f213", "kron_{}_abmag", "kron_{}_abmag_err", False, "roman_wfi_f129"),
        ("i_lsst Y_roman F_roman", "mag_{}", "mag_{}_err", False, "roman_wfi_f106"),
        ("J0378 J0660 i", "{}_PStotal", "e_{}_PStotal", False, "j0660 top hat 6540-6688 A"),
        ("uJAVA F378 g", "{}_auto", "e{}_auto", False, "j0378 top hat 3694-3846 A"),
        ("g r i", "MAG_GAAP_{}_CALIB", "MAGERR_GAAP_{}", False, "r top hat 5620-6980 A"),
        ("r i n816", "forced_{}_cmodel_flux", "forced_{}_cmodel_fluxsigma", True, "hsc2017-i"),
        ("g N501 r", "mag_{}", "magerr_{}", False, "odin-N501"),
        ("y j_1 k", "{}AperMag3", "{}AperMag3Err", False, "ukirt_wfcam_J"),
        ("y j ks", "{}AperMag3", "{}AperMag3Err", False, "vista_vircam_J"),
        ("j h k", "{}_m", "{}_cmsig", False, "twomass-H"),
        ("w1 w2 w3", "{}mpro", "{}sigmpro", False, "wise2010-W2"),
        ("bp g rp", "phot_{}_mean_flux", "phot_{}_mean_flux_error", True, "gaiadr3-G"),
        ("FUV NUV g", "{}mag", "e_{}mag", False, "galex-nuv"),
        ("K 3.6 4.5", "{}mag", "e_{}mag", False, "spitzer_irac_ch1"),
        ("g r i", "{}MeanPSFMag", "{}MeanPSFMagErr", False, "panstarrs-r"),
        ("g r i", "{}_cmodel_flux", "{}_cmodel_fluxerr", True, "hsc2017-r"),
        ("g r i", "{}_cModelFlux", "{}_cModelFluxErr", True, "lsst2023-r"),
        ("G R W1", "FLUX_{}", "FLUX_IVAR_{}", True, "decam2014-r"),
        ("G R I", "BDF_MAG_{}_CORRECTED", "BDF_MAG_ERR_{}", False, "decam2014-r"),
        ("u v g", "{}_psf", "e_{}_psf", False, "v top hat 3700-3980 A"),
        ("gp rp ip", "{}", "e{}", True, "subaru_suprimecam_rp"),
        ("sdss.gp 2mass.J WISE1", "{}", "{}_err", True, "twomass-J"),
        ("B R I", "{}mag", "e_{}mag", False, "bessell-R"),
        # No survey's: instruments, filters and whole patterns that are not known.
        ("FOO_U BAR_V BAZ_J", "{}_FLUX", "{}_FLUXERR", True, "bessell-V"),
        ("g X r", "mag_{}", "mag_err_{}", False, None),
        ("NB455 NB465 NB475", "flux_{}", "flux_error_{}", True, "nb465 top hat 4617-4683 A"),
        ("A365M A396M A427M", "{}", "d{}", False, None),
        ("g my.red r i", "{}", "{}_err", False, None),
        ("a b c d", "mag_{}", "mag_err_{}", False, "bessell-B"),
        ("blue green red", "{}", "{}_unc", True, None),
        ("1 2 3", "total_flux_{}", "total_flux_{}_sigma", True, None),
        ("X L M", "{}mag", "e_{}mag", False, None),
        ("205 158 161", "F{}", "E{}", True, None),
    ],
)
def test_every_band_is_found_with_its_error(bands, value, error, flux, middle):
    rng = np.random.default_rng(2)
    others = {name: rng.uniform(1, 30, ROWS) for name in ("ra", "ra_err", "size", "size_err", "r_e", "zErr")}
    photometry = choose_photometry(catalogue(bands, value, error, flux=flux, **others))
    assert list(pairs(photometry).items()) == [(value.format(b), error.format(b)) for b in bands.split()]
    assert {band.flux for band in photometry.bands} == {flux}
    assert curves(photometry)[1] == middle
    assert any("--filters" in text for text in photometry.warnings) == (None in curves(photometry))


@pytest.mark.parametrize(
    ("bands", "value", "error"),
    [("J Ks", "{}ap3", "e_{}ap3"), ("J Ks", "{}pmag", "e_{}pmag"), ("w1 w2", "{}mpro_pm", "{}sigmpro_pm")],
)
def test_vizier_vista_and_catwise_are_on_the_vega_system(bands, value, error):
    assert all(band.offset > 0.9 for band in choose_photometry(catalogue(bands, value, error)).bands)


def test_kids_dr3_prefers_its_calibrated_magnitudes_and_does_not_deredden_them_again():
    raw = catalogue("U G R", "MAG_GAAP_{}", "MAGERR_GAAP_{}", EXT_SFD_U=BASE / 100)
    assert "ZPT_OFFSET" in choose_photometry(raw).warnings[0]
    photometry = choose_photometry(joined(raw, catalogue("U G R", "MAG_GAAP_CALIB_{}")), deredden=True)
    assert pairs(photometry)["MAG_GAAP_CALIB_U"] == "MAGERR_GAAP_U"
    assert "Already dereddened." in photometry.notes and not photometry.warnings


def test_a_surveys_own_ids_and_positions_are_no_features():
    numbers = {"CATAID": 7 * np.arange(ROWS), "OBJNO": 9 * np.arange(ROWS), "grid": np.arange(ROWS) % 9}
    table = pa.table(numbers | dict.fromkeys(["RAcen", "Deccen", "centroid"], BASE))
    assert choose_features(table).columns == ["grid", "centroid"]
    assert "T_mid" in choose_features(table.append_column("T_mid", [58_000 + 3 * np.arange(ROWS)])).columns


def test_the_data_files_are_whole():
    for survey in SURVEYS:
        assert survey.source and set(survey.instruments) <= set(INSTRUMENTS) and not survey.has("")
    for name, instrument in INSTRUMENTS.items():
        for label in instrument.curves:
            curve = find_filter(label, name)
            assert len(curve.wavelength) <= MOST_POINTS and (np.diff(curve.wavelength) > 0).all()
            assert 1400 < curve.pivot < 260_000 and curve.transmission.min() >= 0
            typical = find_filter(label)
            assert label in instrument.local or name == "gaia" or 0.85 < curve.pivot / typical.pivot < 1.15, (
                name,
                label,
            )


@pytest.mark.parametrize("name", ["lsst2023-u", "Euclid-J", "wise2010-W3", "gaiadr3-G"])
def test_curves_agree_with_speclite(name):
    from speclite.filters import load_filter

    ours, theirs = named_filter(name, ""), load_filter(name)
    at = theirs.wavelength
    pivot = np.sqrt(np.trapezoid(theirs.response * at, at) / np.trapezoid(theirs.response / at, at))
    assert ours.pivot == pytest.approx(pivot, rel=1e-3)


def test_extinction_coefficients_and_vega_offsets_are_the_published_ones():
    # Schlafly and Finkbeiner 2011, table 6
    sdss = [find_filter(band, "sdss").reddening() for band in "ugriz"]
    assert_allclose(sdss, [4.239, 3.303, 2.285, 1.698, 1.263], rtol=0.015)
    wise = [find_filter(band).vega_offset() for band in ("w1", "w2", "w3", "w4")]
    assert_allclose(wise, [2.699, 3.339, 5.174, 6.620], atol=0.04)
    assert find_filter("f470n").pivot == pytest.approx(47_070, rel=0.01)


@pytest.mark.parametrize(
    ("bands", "g"), [("ugriz", "sdss2010"), ("ugrizy", "lsst2023"), ("grizy", "decam2014")]
)
def test_a_bare_name_gets_a_typical_curve_and_the_summary_says_so(bands, g):
    photometry = choose_photometry(catalogue(" ".join(bands), "mag_{}"))
    assert f"{g}-g" in curves(photometry) and all(band.filter.typical for band in photometry.bands)
    assert any("only typical" in note for note in photometry.notes)


def test_the_user_names_filters(tmp_path):
    nanometres = np.linspace(1150, 1350, 900)
    np.savetxt(path := tmp_path / "my J.dat", np.c_[nanometres, abs(nanometres - 1250) < 80], header="mine")
    table = catalogue("g r i j", "mag_{}")
    filters = {"all": "hsc", "R": "des_r", "mag_i": "sdss_i0", "j": f"{path}:Vega"}
    photometry = choose_photometry(table, filters=filters)
    assert curves(photometry) == ["hsc2017-g", "decam2014-r", "sdss_i0", "my J.dat"]
    assert not any(band.filter.typical for band in photometry.bands)
    assert photometry.bands[3].wavelength == pytest.approx(12_500, rel=2e-3)
    assert_allclose(photometry.measure(table).magnitude[:, 3] - table["mag_j"].to_numpy(), 0.92, atol=0.03)
    (tmp_path / "words.txt").write_text("no curve\nat all\n")
    for filters, message in [
        ({"k": "des"}, "the bands are g, r, i, j"),
        ({"g": "decam2041-g"}, "Did you mean decam2014-g"),
        ({"j": "des"}, "neither a file nor"),
        ({"g": str(tmp_path / "words.txt")}, "two columns"),
    ]:
        with pytest.raises(InputError, match=message):
            choose_photometry(table, filters=filters)


def test_listed_bands_keep_their_order():
    table = catalogue("f115w f444w f470n", "{}")
    for order in (["f115w", "f444w", "f470n"], ["f470n", "f115w", "f444w"]):
        assert choose_photometry(table, bands=order).names == order


def test_a_vector_is_named_or_asked_for():
    table = pa.table({"MAG": pa.FixedSizeListArray.from_arrays(np.repeat(BASE, 5), 5)})
    unnamed = choose_photometry(table)
    assert curves(unnamed) == [None] * 5 and "--filters MAG=" in unnamed.warnings[0]
    described = table.cast(pa.schema([table.field(0).with_metadata({"description": "Magnitudes in grizy"})]))
    for named in (choose_photometry(table, filters={"MAG": "g+r+i+z+y"}), choose_photometry(described)):
        assert (named.names, curves(named)[0], named.warnings) == (list("grizy"), "decam2014-g", [])


def test_names_that_differ_only_in_case_are_different_columns():
    table = catalogue("G g r i", "{}mag", "e_{}mag", ebv=np.full(ROWS, 0.1))
    photometry = choose_photometry(table, deredden=True)
    assert pairs(photometry) == {f"{band}mag": f"e_{band}mag" for band in "Ggri"}
    gaia = photometry.bands[photometry.names.index("Gmag")]
    assert gaia.filter.name == "gaiadr3-G" and 2.3 < gaia.reddening < 2.8
    assert pairs(choose_photometry(table.drop_columns("e_gmag")))["gmag"] is None
    with pytest.raises(InputError, match="no column 'Gmag'"):
        photometry.check(table.drop_columns("Gmag"))


def test_only_the_photometry_of_a_wide_table_is_needed():
    needed = catalogue(
        "G R X", "MAG_AUTO_{}", "MAGERR_AUTO_{}", COADD_OBJECT_ID=np.arange(ROWS), EBV=BASE / 99
    )
    table = joined(needed, pa.table({"teff": BASE, "teff_err": BASE, "size": BASE}))
    assert photometric_columns(table) == set(needed.column_names)


def test_flux_or_magnitude_is_decided_once_for_a_family():
    rng = np.random.default_rng(0)
    for value, error in (("f_{}", "e_{}"), ("{}", "{}_err")):
        faint = {value.format(band): rng.uniform(2.5, 39, ROWS) for band in "gri"}
        table = pa.table(faint | {error.format(band): np.full(ROWS, 0.1) for band in "gri"})
        assert all(band.flux for band in choose_photometry(table).bands)
        assert not any(band.flux for band in choose_photometry(table, kind="mag").bands)
        assert not any(band.flux for band in choose_photometry(catalogue("g r i", value, error)).bands)


def test_fluxes_in_several_units_share_one_zero_point():
    micro = catalogue("g", "flux_{}", flux=True, unit="uJy")["flux_g"].to_numpy()
    pivot = find_filter("i").pivot
    columns = {"g": ("uJy", 1), "r": ("0.3631 uJy", 1 / 0.3631), "i": ("erg/s/cm2/A", 2.998e-11 / pivot**2)}
    schema = pa.schema(
        pa.field(f"flux_{b}", pa.float64(), metadata={"unit": u}) for b, (u, _) in columns.items()
    )
    table = pa.table([micro * factor for _, factor in columns.values()], schema=schema)
    photometry = choose_photometry(table)
    magnitude = photometry.measure(table).magnitude
    assert {scale.zero_point for scale in photometry.scales} == {23.9}
    assert_allclose(magnitude, magnitude[:, [0, 0, 0]], atol=2e-3)


def test_kids_magnitudes_are_calibrated_and_dereddened():
    bands, dust = "u g r i1 i2 Z", {f"EXTINCTION_{band}": np.full(ROWS, 0.1) for band in "ugriZ"}
    table = joined(
        catalogue(bands, "FLUX_GAAP_{}", "FLUXERR_GAAP_{}", flux=True, **dust),
        catalogue(bands, "MAG_GAAP_{}", "MAGERR_GAAP_{}", MAG_LIM_u=np.full(ROWS, 25.25)),
    )
    photometry = choose_photometry(table, deredden=True)
    assert photometry.names == bands.lower().split() and photometry.scales[0].limit == 25.25
    assert_allclose(photometry.measure(table).magnitude[:, 0], table["MAG_GAAP_u"], rtol=1e-6)
    assert "lacks the photometric calibration" in choose_photometry(table, kind="flux").warnings[0]


def test_upper_limits_are_non_detections_at_one_sigma():
    faint = BASE > 22
    wise = catalogue("w1 w4", "{}mpro", "{}sigmpro")
    wise = wise.set_column(3, "w4sigmpro", pa.array(wise["w4sigmpro"].to_numpy(), mask=faint))
    vizier = catalogue("g r", "{}mag", "e_{}mag", l_rmag=np.where(faint, ">", ""))
    for table, column, shift in ((wise, "w4mpro", 6.61 + 0.753), (vizier, "rmag", 1.193)):
        magnitude, error, undetected = choose_photometry(table).measure(table)
        assert_array_equal(undetected, np.c_[0 * faint, faint])
        assert_allclose(magnitude[faint, 1], table[column].to_numpy()[faint] + shift, atol=0.02)
        assert_allclose(error[faint, 1], POGSON)
    unmarked = vizier.set_column(4, "l_rmag", pa.nulls(ROWS))
    assert not choose_photometry(vizier).measure(unmarked).undetected.any()
    fluxes = catalogue("g r", "flux_{}", "flux_err_{}", flux=True, l_flux_r=np.where(faint, "<", ""))
    assert np.ptp(choose_photometry(fluxes).measure(fluxes).magnitude[faint, 1]) == 0


def test_nan_is_a_non_detection_only_where_the_survey_says_so():
    for error, missing, expected in [
        ("mag_{}_err", None, True),
        ("mag_{}_err", {"mag_u_lsst": "nan"}, False),
        ("mag_err_{}", None, False),
    ]:
        table = catalogue("u_lsst g_lsst Y_roman", "mag_{}", error)
        for place in (0, 1):
            table = table.set_column(place, table.field(place), [np.where(BASE > 22, np.nan, table[place])])
        measured = choose_photometry(table, missing=missing).measure(table)
        assert_array_equal(measured.undetected[:, 0], (BASE > 22) & expected)
        assert np.isnan(measured.magnitude).any() != expected


def test_vega_magnitudes_are_converted_or_refused():
    plain, ab, vega = (catalogue("g r", "mag_{}_sdss", unit=unit) for unit in (None, "mag(AB)", "mag(Vega)"))
    for training in (plain, ab):
        for reader in (choose_photometry(training).measure, choose_features(training).transform):
            with pytest.raises(InputError, match=r"is in mag\(Vega\)"):
                reader(vega)
    photometry = choose_photometry(vega)
    difference = photometry.measure(vega).magnitude - photometry.measure(ab).magnitude
    assert_allclose(difference, [[-0.10, 0.14]] * ROWS, atol=0.03)
    wise = catalogue("W1 W2", "{}mag")
    assert choose_photometry(wise).bands[0].offset > 2
    assert choose_photometry(wise, filters={"all": "AB"}).bands[0].offset == 0


def test_photometry_that_is_not_used_is_named():
    table = joined(
        catalogue("g r i", "modelMag_{}", "modelMagErr_{}", radio_flux=BASE, Ks=BASE),
        catalogue("g r i", "psfMag_{}"),
        catalogue("g r i", "petroRad_{}", "petroRadErr_{}"),
        catalogue("w1 w2", "{}mpro", "{}sigmpro"),
    )
    bands, loose = choose_photometry(table).warnings
    assert "w1mpro, w2mpro. --kind model_mag,mag adds" in bands and "radio_flux, Ks. --extra" in loose
    assert choose_photometry(table, kind="model_mag,mag", extra=["radio_flux", "Ks"]).warnings == []


def test_other_measurements_with_errors_are_no_bands():
    rng = np.random.default_rng(0)
    table = pa.table(
        {name + end: rng.uniform(3, 30, ROWS) for name in ("teff", "v", "age") for end in ("", "_err")}
    )
    with pytest.raises(InputError, match="No magnitudes or fluxes"):
        choose_photometry(table)
    assert magnitude_columns(catalogue("length width height", "{}", "{}_err")) == set()
    lines = catalogue("OII NEV", "{}_FLUX", "{}_FLUX_IVAR", flux=True)
    assert choose_photometry(joined(catalogue("G R", "FLUX_{}", "FLUX_IVAR_{}"), lines)).names == ["g", "r"]


def test_colours_are_not_made_between_the_bins_of_a_light_curve():
    curve = pa.table({"flux": pa.FixedSizeListArray.from_arrays(np.repeat(BASE, 5), 5)})
    epochs = catalogue("1 2 3 4", "mag_t{}", "mag_err_t{}")
    bands = catalogue("soft medium hard", "{}_flux", "{}_flux_err", flux=True)
    for table, expected in [
        (curve, []),
        (epochs, []),
        (catalogue("1 2 3", "mag_g_night{}", "mag_err_g_night{}"), []),
        (catalogue("1 2 3", "mag_g_{}"), []),
        (catalogue("1 2", "mag_g_aper{}"), ["mag_g_aper2 - mag_g_aper1"]),
        (joined(epochs, catalogue("g r", "{}mag")), ["gmag - rmag"]),
        (bands, ["soft_flux - medium_flux", "medium_flux - hard_flux"]),
    ]:
        assert choose_colours(table, choose_features(table)).names == expected


def test_a_band_under_another_known_name_is_accepted():
    dust = {f"extinction_{band}": BASE / 100 for band in "gz"}
    training = catalogue("g z", "mag_{}", "mag_err_{}", **dust)
    photometry = choose_photometry(training, deredden=True)
    for value, error in [("mag_{}_lsst", "mag_{}_lsst_err"), ("{}mag", "e_{}mag"), ("{}", "err_{}")]:
        other = catalogue("g z", value, error, a_g=BASE / 100, a_z=BASE / 100)
        aliases = photometry.aliases(other.column_names)
        assert_array_equal(photometry.measure(other.rename_columns(aliases)), photometry.measure(training))
    assert photometry.aliases([*training.column_names, "gmag"]) == {}
    assert choose_photometry(training, filters={"all": "des"}).aliases(["mag_g_lsst"]) == {}
    assert find_aliases(["mag_g", "mag_err_g"], ["MAG_G", "e_mag_g"]) == {"e_mag_g": "mag_err_g"}


@pytest.mark.parametrize(
    ("wanted", "names"),
    [
        ("mag_g", "flux_g psfMag_g dered_g mag_r"),
        ("mag_g", "mag_g_lsst mag_g_des"),
        ("mag_g", "Gmag BPmag"),
        ("mag_g_sdss", "mag_g_lsst"),
        ("mag_w1", "w1mpro"),
        ("mag_z", "z"),
    ],
)
def test_another_measurement_is_no_alias(wanted, names):
    assert find_aliases([wanted], names.split()) == {}


@pytest.mark.parametrize(
    ("file", "bands"),
    [
        ("euclid_mer.csv", 8),
        ("cosmos2015.csv", 11),
        ("candels_goodss.csv", 17),
        ("kids_dr4_sample.csv", 9),
        ("kids_dr5.fits", 10),
        ("jades.csv", 11),
        ("roman.csv", 7),
        ("splus_dr4.csv", 12),
        ("ukidss.csv", 4),
        ("uvista.csv", 5),
        ("jwst_narrow.csv", 10),
        ("gaia.csv", 3),
        ("vizier_ps1_gaia.csv", 8),
        ("allwise.csv", 7),
    ],
)
def test_real_layouts(data, file, bands):
    photometry = choose_photometry(open_catalog(data / "cases/bands" / file).read())
    assert len(photometry.bands) == bands and all(band.error and band.filter for band in photometry.bands)
    assert file != "allwise.csv" or "w4 212" in photometry.notes[-1]
