"""One module for each runtime under test."""
