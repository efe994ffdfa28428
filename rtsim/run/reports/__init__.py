"""A finished run, as JUnit XML and as one HTML page."""
