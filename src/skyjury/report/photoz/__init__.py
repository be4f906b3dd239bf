"""The report on photometric redshifts."""
