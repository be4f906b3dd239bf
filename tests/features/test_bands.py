import numpy as np
import pyarrow as pa
import pytest

from skyjury.errors import InputError
from skyjury.features.filters import wavelength
from skyjury.features.naming import find_id
from skyjury.features.photometry import choose_photometry
from skyjury.features.redshift_column import find_redshift
from skyjury.io.catalog import open_catalog

RNG = np.random.default_rng(0)
BASE = RNG.uniform(18, 23, 200)
REDSHIFT = RNG.uniform(0.05, 1.5, 200)


def survey(bands, *forms, **more):
    """A table with one column per band and form, in a shuffled order."""
    columns = {}
    for form in forms:
        for band in bands:
            name = form.format(b=band, B=band.upper())
            magnitude = BASE + RNG.normal(0, 0.2, 200)
            flux = ("flux" in name.lower() and "mag" not in name) or name[:2] in ("f_", "F1")
            columns[name] = 10 ** (0.4 * (22.5 - magnitude)) if flux else magnitude
    return pa.table({name: columns[name] for name in RNG.permutation(list(columns))} | more)


@pytest.mark.parametrize(
    ("value", "error", "others"),
    [
        ("{b}", "err_{b}", []),
        ("{b}", "{b}_err", []),
        ("{b}", "e_{b}", []),
        ("HSC_{b}_MAG", "HSC_{b}_MAGERR", ["HSC_{b}_MAG_APER2", "HSC_{b}_VALID"]),
        ("{b}", "modelMagErr_{b}", []),
        ("modelMag_{b}", "modelMagErr_{b}", ["psfMag_{b}", "psfMagErr_{b}", "cModelMag_{b}", "deVMag_{b}"]),
        (
            "dered_{b}",
            "modelMagErr_{b}",
            ["modelMag_{b}", "petroMag_{b}", "petroMagErr_{b}", "extinction_{b}"],
        ),
        ("modelFlux_{b}", "modelFluxIvar_{b}", ["petroRad_{b}"]),
        ("{b}mag", "e_{b}mag", ["f_{b}mag", "{b}pmag"]),
        ("MAG_AUTO_{B}", "MAGERR_AUTO_{B}", ["WAVG_MAG_PSF_{B}", "WAVG_MAGERR_PSF_{B}", "FLUX_RADIUS_{B}"]),
        ("MAG_AUTO_{B}_DERED", "MAGERR_AUTO_{B}", ["MAG_AUTO_{B}"]),
        ("SOF_CM_MAG_CORRECTED_{B}", "SOF_CM_MAG_ERR_{B}", ["MAG_AUTO_{B}", "MAGERR_AUTO_{B}"]),
        ("BDF_MAG_{B}", "BDF_MAG_ERR_{B}", []),
        ("mag_{b}_lsst", "mag_err_{b}_lsst", []),
        ("mag_{b}_lsst", "mag_{b}_lsst_err", []),
        ("mag_{b}_cModel", "magerr_{b}_cModel", ["snr_{b}_cModel"]),
        (
            "{b}_gaap1p0Flux",
            "{b}_gaap1p0FluxErr",
            ["{b}_cModelFlux", "{b}_cModelFluxErr", "{b}_psfFlux_area"],
        ),
        ("{b}_cModelFlux", "{b}_cModelFluxErr", ["{b}_psfFlux", "{b}_psfFluxErr", "{b}_free_cModelFlux"]),
        ("{b}_cmodel_mag", "{b}_cmodel_magsigma", ["{b}_psfflux_mag", "{b}_psfflux_magsigma", "a_{b}"]),
        ("{b}_cmodel_flux", "{b}_cmodel_fluxerr", ["{b}_cmodel_mag", "{b}_cmodel_magerr"]),
        ("{b}_psfflux_flux", "{b}_psfflux_fluxerr", []),
        ("{b}cmodel_mag", "{b}cmodel_mag_err", ["{b}mag_psf"]),
        ("FLUX_{B}", "FLUX_IVAR_{B}", ["FIBERFLUX_{B}", "FRACFLUX_{B}", "MW_TRANSMISSION_{B}", "NOBS_{B}"]),
        ("f_{b}", "e_{b}", ["w_{b}"]),
        ("f_sdss/{b}SDSS.pb", "ferr_sdss/{b}SDSS.pb", []),
        ("{b}MeanKronMag", "{b}MeanKronMagErr", ["{b}MeanPSFMag", "{b}MeanPSFMagErr"]),
    ],
)
def test_conventions(value, error, others):
    table = survey("griz", value, error, *others, redshift=REDSHIFT, zErr=REDSHIFT / 1000)
    bands = choose_photometry(table).bands
    assert [(band.column, band.error) for band in bands] == [
        (value.format(b=b, B=b.upper()), error.format(b=b, B=b.upper())) for b in "griz"
    ]
    assert {band.ivar for band in bands} == {"ivar" in error.lower()}
    assert {band.flux for band in bands} == {
        ("flux" in value.lower() and "mag" not in value) or "f_" in value
    }


def test_numbered_eazy_filters_keep_the_order_of_the_file():
    table = pa.table({f"{kind}{n}": np.exp(20 - BASE) for n in (205, 12, 161) for kind in "FE"})
    assert choose_photometry(table).columns == ["F205", "E205", "F12", "E12", "F161", "E161"]


def test_bands_of_several_surveys_are_ordered_by_wavelength():
    table = survey(["W1", "u_lsst", "J_roman", "y_lsst", "F814W"], "mag_{b}")
    assert choose_photometry(table).names == ["u", "f814w", "y", "j", "w1"]


def test_filters_that_carry_their_wavelength():
    names = ["F275W", "F300W", "F850LP", "F105W", "NB118", "F200W", "F444W"]
    expected = [2750, 3000, 9000, 10500, 11800, 20000, 44400]
    assert [wavelength(name) for name in names] == pytest.approx(expected, rel=0.02)


def test_the_kind_is_told_and_can_be_changed():
    table = survey("gri", "modelMag_{b}", "psfMag_{b}", w1mpro=BASE, w1sigmpro=BASE / 100)
    assert "model_mag; --kind chooses another: psf_mag" in choose_photometry(table).notes[1]
    for kind in ("psf", "psfMag", "PSF_MAG"):
        assert choose_photometry(table, kind=kind).columns == ["psfMag_g", "psfMag_r", "psfMag_i"]
    assert choose_photometry(table, kind="model,mag").columns[-3:] == ["modelMag_i", "w1mpro", "w1sigmpro"]
    with pytest.raises(InputError, match="model_mag, psf_mag"):
        choose_photometry(table, kind="kron")


def test_features_limit_the_bands_and_their_errors_come_along():
    table = survey("ugriz", "mag_{b}", "mag_err_{b}", size=BASE)
    chosen = choose_photometry(table, features=["MAG_R", "mag_g", "size"])
    assert chosen.columns == ["mag_g", "mag_err_g", "mag_r", "mag_err_r"]


@pytest.mark.parametrize("unit", ["AB", "---", "mag(AB)", "dex"])
def test_an_odd_unit_does_not_make_fluxes_of_magnitudes(unit):
    table = survey("gri", "mag_{b}")
    table = table.cast(pa.schema(field.with_metadata({"unit": unit}) for field in table.schema))
    np.testing.assert_allclose(
        choose_photometry(table).measure(table).magnitude[:, 0], table["mag_g"], rtol=1e-6
    )


def test_any_other_naming():
    table = pa.table({"blau": BASE, "dblau": BASE / 100, "rot": BASE + 1})
    with pytest.raises(InputError, match="--bands"):
        choose_photometry(table)
    bands = choose_photometry(table, bands=["blau:dblau", "rot"]).bands
    assert [(b.column, b.error, b.flux) for b in bands] == [("blau", "dblau", False), ("rot", None, False)]
    assert all(band.flux for band in choose_photometry(table, bands=["blau", "rot"], kind="flux").bands)


def test_z_is_a_band_or_the_redshift_as_its_values_say():
    with_band, with_redshift = survey("ugriz", "{b}"), survey("ugri", "{b}", z=REDSHIFT)
    assert choose_photometry(with_band).names == list("ugriz")
    assert choose_photometry(with_redshift).names == list("ugri")
    assert find_redshift(with_redshift) == "z"
    assert find_redshift(with_band.append_column("redshift", [REDSHIFT])) == "redshift"
    assert find_redshift(with_band.append_column("Z", [REDSHIFT])) == "Z"
    assert choose_photometry(with_redshift.append_column("zspec", [REDSHIFT])).names == list("ugri")
    with pytest.raises(InputError, match="'z' holds a band"):
        find_redshift(with_band)
    with pytest.raises(InputError, match="does not hold redshifts"):
        find_redshift(with_band, "z")
    with pytest.raises(InputError, match="holds redshifts"):
        choose_photometry(with_band).check(with_redshift)


def test_a_z_flux_of_a_few_units_is_no_redshift():
    table = pa.table({band: 10 ** (0.4 * (21 - BASE + RNG.normal(0, 0.2, 200))) for band in "griz"})
    assert choose_photometry(table).names == list("griz")
    with pytest.raises(InputError, match="No redshift column"):
        find_redshift(table)


def test_ambiguity_lists_the_candidates():
    with pytest.raises(InputError, match="'z_spec' or 'redshift'"):
        find_redshift(pa.table({"z_spec": REDSHIFT, "redshift": REDSHIFT, "z_phot": REDSHIFT}))
    with pytest.raises(InputError, match="'id' or 'objID'"):
        find_id(pa.table({"id": [1, 2], "objID": [3, 4]}))


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"specObjID": [5, 6], "objID": [1, 2], "plateID": [7, 8]}, "objID"),
        ({"OBJID": [1, 1], "ls_id": [3, 4]}, "ls_id"),
        ({"Source_Name": ["a", "b"], "1FGL_Name": ["c", "d"]}, "Source_Name"),
        ({"compound": ["NaCl", "KCl"], "x": [1.0, 2.0]}, "compound"),
        ({"index": [2.3, 1.9], "centroid": [1, 2]}, None),
    ],
)
def test_id(columns, expected):
    assert find_id(pa.table(columns)) == expected


def test_a_less_usual_id_serves_only_where_there_is_no_other():
    numbers, names = 7 * np.arange(30), [f"NGC {number}" for number in range(30)]
    assert find_id(pa.table({"CATAID": numbers})) == "CATAID"
    assert find_id(pa.table({"Galaxy": names, "PGCID": numbers})) == "Galaxy"
    assert find_id(pa.table({"PGCID": pa.array(numbers, mask=numbers > 20)})) is None
    assert find_id(pa.table({"SrcNo": numbers})) == "SrcNo"
    assert find_id(pa.table({"recno": np.arange(30), "SrcNo": numbers})) == "recno"


@pytest.mark.parametrize(
    ("file", "redshift", "count", "first", "last"),
    [
        ("photoz/des_raw.fits", "Z", 5, "MAG_G", "MAG_ERR_Y"),
        ("formats/tables/boss_dr10.fits.gz", "Z", 5, "MAG_U", "MAGERR_Z"),
        ("formats/tables/rail_dc2_training.hdf5", "redshift", 6, "mag_u_lsst", "mag_err_y_lsst"),
        ("formats/tables/sdss_vector_fluxes.fits", "Z", 5, "MODELFLUX", "MODELFLUX_IVAR"),
        ("formats/tables/eazy_hdfn.cat", "z_spec", 7, "f_f300w", "e_irimk"),
        ("formats/tables/skyserver_table1.csv", "z", 5, "modelMag_u", "modelMag_z"),
        # Two of its 30 bands are empty.
        (
            "formats/tables/lephare_cosmos.fits",
            "zspec",
            28,
            "f_cosmos/u_new.pb",
            "ferr_cosmos/irac_ch2.lowres",
        ),
    ],
)
def test_real_files(data, file, redshift, count, first, last):
    table = open_catalog(data / file).read()
    photometry = choose_photometry(table)
    assert find_redshift(table) == redshift
    assert (len(photometry.names), photometry.columns[0], photometry.columns[-1]) == (count, first, last)
    assert 15 < np.nanmedian(photometry.measure(table).magnitude) < 28
