"""The sections and plots of classification reports."""
