"""Catalogues and spectra, read and written in batches."""
