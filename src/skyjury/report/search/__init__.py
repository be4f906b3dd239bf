"""The summary of a search, and the page on which to judge its candidates."""
